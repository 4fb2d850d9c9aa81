package storage

import (
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strconv"

	"synapsekernel/internal/testing/fake/proc"
	"synapsekernel/internal/testing/fake/web"
)

// The only AWS account, its region and its key.
const (
	AWSAccount   = "123456789012"
	AWSRegion    = "us-east-1"
	AWSAccessKey = "FAKEAWSACCESSKEY"
	AWSSecretKey = "fake-secret-key"
)

// MotoHosts are the hosts that moto serves.
var MotoHosts = []string{
	"s3.amazonaws.com",
	"*.s3.amazonaws.com",
	"s3." + AWSRegion + ".amazonaws.com",
	"*.s3." + AWSRegion + ".amazonaws.com",
	// From Hadoop 3.4, S3A sends its requests to us-east-2 unless a region is configured.
	"s3.us-east-2.amazonaws.com",
	"*.s3.us-east-2.amazonaws.com",
	"sts.amazonaws.com",
	"sts." + AWSRegion + ".amazonaws.com",
	"logs." + AWSRegion + ".amazonaws.com",
}

var buckets = []string{"data", "staging"}

// NewMoto serves MotoHosts with the moto in the virtual environment tools/vendors. It does not verify signatures.
func NewMoto(tools, dir string) http.Handler {
	return newLazyHandler(func() (http.Handler, error) {
		port, err := proc.FindFreePort()
		if err != nil {
			return nil, err
		}
		cmd := exec.Command(filepath.Join(tools, "vendors", "bin", "python"), "-m", "moto.server", "-H", "127.0.0.1",
			"-p", strconv.Itoa(port))
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "AWS_EC2_METADATA_DISABLED=true"}
		address, err := proc.Serve(cmd, port)
		if err != nil {
			return nil, fmt.Errorf("moto (`make test-dependencies` installs it): %w", err)
		}
		moto := web.NewReverseProxy(&url.URL{Scheme: "http", Host: address}, &http.Transport{DisableKeepAlives: true})
		for _, bucket := range buckets {
			response := web.Call(moto, http.MethodPut, "https://s3.amazonaws.com/"+bucket, nil)
			if !response.OK() {
				return nil, fmt.Errorf("creating bucket %s: HTTP %d: %s", bucket, response.Status, response.Body)
			}
		}
		return moto, nil
	})
}
