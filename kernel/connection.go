package kernel

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strconv"
)

// channel identifies one of a kernel's sockets.
type channel int

const (
	shell channel = iota
	control
	stdin
	iopub
	heartbeat
	channelCount
)

// connection is the content of a Jupyter connection file.
type connection struct {
	Transport   string `json:"transport"`
	IP          string `json:"ip"`
	Key         string `json:"key"`
	Scheme      string `json:"signature_scheme"`
	Shell       int    `json:"shell_port"`
	Control     int    `json:"control_port"`
	Stdin       int    `json:"stdin_port"`
	IOPub       int    `json:"iopub_port"`
	Heartbeat   int    `json:"hb_port"`
	CurveSecret string `json:"curve_secretkey,omitempty"`
}

func readConnection(path string) (connection, error) {
	config := connection{Transport: "tcp", IP: "127.0.0.1", Scheme: defaultScheme}
	text, err := os.ReadFile(path)
	if err != nil {
		return config, fmt.Errorf("cannot read the connection file that Jupyter writes for a kernel: %w", err)
	}
	if err := json.Unmarshal(text, &config); err != nil {
		return config, fmt.Errorf("%s is not a Jupyter connection file: %w", path, err)
	}
	switch {
	case config.CurveSecret != "":
		return config, fmt.Errorf("%s requests CurveZMQ encryption, which this kernel does not support. "+
			"Set KernelManager.transport_encryption to auto or disabled; "+
			"KernelManager.transport = ipc keeps traffic off the network", path)
	case config.Transport != "tcp" && config.Transport != "ipc":
		return config, fmt.Errorf("%s sets the transport %q; use tcp or ipc", path, config.Transport)
	case hashes[config.Scheme] == nil:
		return config, fmt.Errorf("%s sets the signature scheme %q; use %s", path, config.Scheme, defaultScheme)
	case min(config.Shell, config.Control, config.Stdin, config.IOPub, config.Heartbeat) <= 0:
		return config, fmt.Errorf("%s must set shell_port, control_port, stdin_port, iopub_port and hb_port", path)
	}
	return config, nil
}

func (c connection) endpoint(channel channel) (network, address string) {
	port := strconv.Itoa([]int{c.Shell, c.Control, c.Stdin, c.IOPub, c.Heartbeat}[channel])
	switch {
	case c.Transport == "ipc":
		return "unix", c.IP + "-" + port
	case c.IP == "*":
		return "tcp", ":" + port
	}
	return "tcp", net.JoinHostPort(c.IP, port)
}

// listen binds every channel, or none.
func (c connection) listen() (listeners [channelCount]net.Listener, err error) {
	for channel := range channelCount {
		network, address := c.endpoint(channel)
		if network == "unix" {
			os.Remove(address) // A killed kernel leaves stale socket files.
		}
		if listeners[channel], err = net.Listen(network, address); err != nil {
			for _, bound := range listeners[:channel] {
				bound.Close()
			}
			return listeners, err
		}
	}
	return listeners, nil
}
