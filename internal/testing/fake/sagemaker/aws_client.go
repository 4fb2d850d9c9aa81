package sagemaker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"synapsekernel/internal/testing/fake/storage"
	"synapsekernel/internal/testing/fake/web"
)

const logGroup = "/aws/sagemaker/ProcessingJobs"

// awsClient calls S3 and CloudWatch Logs on behalf of a job.
type awsClient struct{ moto http.Handler }

func (s awsClient) call(service, method, target, operation string, body []byte) web.Response {
	request := httptest.NewRequest(method,
		fmt.Sprintf("https://%s.%s.amazonaws.com%s", service, storage.AWSRegion, target), bytes.NewReader(body))
	// moto reads the account and the service from this header, and does not verify the signature.
	request.Header.Set(
		"Authorization",
		fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/20200101/%s/%s/aws4_request, SignedHeaders=host, Signature=0",
			storage.AWSAccessKey, storage.AWSRegion, service),
	)
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("X-Amz-Target", operation)
	return web.Relay(s.moto, request)
}

func formatObjectPath(bucket, key string) string {
	return (&url.URL{Path: "/" + bucket + "/" + key}).EscapedPath()
}

func splitURI(uri string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(uri, "s3://"), "/")
	return bucket, key
}

// download copies the objects whose keys have the prefix in uri to directory.
func (s awsClient) download(uri, directory string) error {
	bucket, prefix := splitURI(uri)
	var listing struct{ Contents []struct{ Key string } }
	response := s.call("s3", http.MethodGet, "/"+bucket+"?list-type=2&max-keys=100000&prefix="+url.QueryEscape(prefix),
		"", nil)
	if xml.Unmarshal(response.Body, &listing) != nil || len(listing.Contents) == 0 {
		return fmt.Errorf("No S3 objects found under S3 URL %q", uri)
	}
	for _, object := range listing.Contents {
		name := cmp.Or(strings.TrimPrefix(object.Key, prefix), path.Base(object.Key))
		file := filepath.Join(directory, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		content := s.call("s3", http.MethodGet, formatObjectPath(bucket, object.Key), "", nil).Body
		if err := os.WriteFile(file, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (s awsClient) upload(directory, uri string) error {
	bucket, prefix := splitURI(uri)
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(directory), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(directory, name))
		response := s.call("s3", http.MethodPut, formatObjectPath(bucket, path.Join(prefix, name)), "", content)
		if !response.OK() {
			return fmt.Errorf("ClientError: Failed to upload to %s: HTTP %d", uri, response.Status)
		}
		return err
	})
}

func (s awsClient) callLogs(operation string, request web.Object) {
	request["logGroupName"] = logGroup
	body, _ := json.Marshal(request) // The request has only JSON types.
	s.call("logs", http.MethodPost, "/", "Logs_20140328."+operation, body)
}

// logStream is one instance's log.
type logStream struct {
	awsClient
	name      string
	sentCount int
}

// createLogStreams creates a stream for each instance, the workers' first, and returns the driver's.
func (s awsClient) createLogStreams(job string, instances int) (driver *logStream) {
	s.callLogs("CreateLogGroup", web.Object{})
	for number := instances; number >= 1; number-- {
		driver = &logStream{awsClient: s, name: fmt.Sprintf("%s/algo-%d-%d", job, number, time.Now().Unix())}
		s.callLogs("CreateLogStream", web.Object{"logStreamName": driver.name})
		if number > 1 {
			driver.send([]string{"waiting for the primary to come up"})
		}
	}
	return driver
}

// send takes the complete log and uploads the lines not yet sent. CloudWatch rejects empty events.
func (l *logStream) send(lines []string) {
	var events []web.Object
	for _, line := range lines[l.sentCount:] {
		if line != "" {
			events = append(events, web.Object{"timestamp": time.Now().UnixMilli(), "message": line})
		}
	}
	l.sentCount = len(lines)
	if len(events) > 0 {
		l.callLogs("PutLogEvents", web.Object{"logStreamName": l.name, "logEvents": events})
	}
}
