// Package apachelivy starts a real Apache Livy on loopback, as a replacement for the fake Livy.
package apachelivy

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"synapsekernel/internal/testing/fake/proc"
	"synapsekernel/internal/testing/fake/spark"
	"synapsekernel/internal/testing/fake/web"
)

const log4jProperties = `log4j.rootCategory=INFO, console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
`

// Start runs the Livy installed in home, with its configuration and logs under dir.
func Start(home, dir string, installation *spark.Installation, idleTimeout time.Duration) (http.Handler, error) {
	port, err := proc.FindFreePort()
	if err != nil {
		return nil, err
	}
	home, err = filepath.Abs(home)
	if err != nil {
		return nil, err
	}
	dir = filepath.Join(dir, "livy")
	if err := writeConfiguration(dir, port, idleTimeout); err != nil {
		return nil, err
	}
	cmd := installation.Command(filepath.Join(home, "bin", "livy-server"))
	cmd.Env = append(cmd.Env, "LIVY_CONF_DIR="+dir, "LIVY_LOG_DIR="+dir)
	address, err := proc.Serve(cmd, port)
	if err != nil {
		return nil, fmt.Errorf("LIVY_HOME=%s is not a working Livy installation: %w", home, err)
	}
	livy := web.NewReverseProxy(&url.URL{Scheme: "http", Host: address}, &http.Transport{})
	if response := web.Call(livy, http.MethodGet, "/sessions", nil); !response.OK() {
		return nil, fmt.Errorf("LIVY_HOME=%s is not a working Livy installation: HTTP %d: %s", home, response.Status,
			response.Body)
	}
	return livy, nil
}

func writeConfiguration(dir string, port int, idleTimeout time.Duration) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	err := spark.WriteProperties(filepath.Join(dir, "livy.conf"), map[string]string{
		"livy.server.host":                        "127.0.0.1",
		"livy.server.port":                        strconv.Itoa(port),
		"livy.spark.master":                       spark.Master,
		"livy.server.csrf-protection.enabled":     "true",
		"livy.server.session.timeout":             fmt.Sprintf("%dms", idleTimeout.Milliseconds()),
		"livy.server.session.ttl-check":           "true",
		"livy.server.heartbeat-watchdog.interval": "1s",
		"livy.session.staging-dir":                filepath.Join(dir, "staging"),
	})
	if err != nil {
		return err
	}
	err = spark.WriteProperties(filepath.Join(dir, "livy-client.conf"), map[string]string{
		"livy.rsc.launcher.address":    "127.0.0.1",
		"livy.rsc.rpc.server.address":  "127.0.0.1",
		"livy.rsc.launcher.port.range": "10000~10200",
		// A busy test machine can take longer than the default 90 s to start a driver.
		"livy.rsc.server.connect.timeout": "300s",
	})
	if err != nil {
		return err
	}
	const blacklist = "spark.master\nspark.submit.deployMode\n"
	if err := os.WriteFile(filepath.Join(dir, "spark-blacklist.conf"), []byte(blacklist), 0o600); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "log4j.properties"), []byte(log4jProperties), 0o600)
}
