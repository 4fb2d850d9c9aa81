package storage_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"synapsekernel/internal/cloud/storage"
)

func TestValidateURI(t *testing.T) {
	for uri, isValid := range map[string]bool{
		"s3://b": true, "S3A://b/k": true, "file:///shared": true, "abfss://c@a.dfs.core.windows.net/x": true,
		"s3:///k": false, "wasbs://a.blob.core.windows.net/x": false, "hdfs:///x": false, "relative": false,
		"file://host/x": false,
	} {
		if err := storage.ValidateURI(uri); (err == nil) != isValid {
			t.Errorf("%s: %v", uri, err)
		}
	}
}

func TestEscapeEncodesSparksDelimiters(t *testing.T) {
	if got := storage.Escape("wasbs://c@host/a b,#%[é].py"); got != "wasbs://c@host/a%20b%2C%23%25%5B%C3%A9%5D.py" {
		t.Error(got)
	}
}

func TestUploadSendsNoTokenToAHostOutsideAzure(t *testing.T) {
	err := storage.Upload(t.Context(), "wasbs://c@127.0.0.1/x", storage.Access{}, nil)
	if err == nil || !strings.Contains(err.Error(), "gets no Azure token") {
		t.Errorf("got %v", err)
	}
}

func TestUploadRejectsAFileTooLargeForS3(t *testing.T) {
	directory := t.TempDir()
	useS3Endpoint(t, nil)
	sparse, err := os.Create(filepath.Join(directory, "large"))
	if err != nil {
		t.Fatal(err)
	}
	defer sparse.Close()
	if err := sparse.Truncate(5<<30 + 1); err != nil {
		t.Fatal(err)
	}
	err = storage.Upload(t.Context(), "s3://b", storage.Access{}, []storage.Item{{Name: "large", Path: sparse.Name()}})
	if err == nil || !strings.Contains(err.Error(), "larger than 5 GiB") {
		t.Errorf("got %v", err)
	}
}

func useS3Endpoint(t *testing.T, handler http.Handler) {
	server := httptest.NewTestServer(t, handler)
	server.Start()
	missing := filepath.Join(t.TempDir(), "missing")
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_ENDPOINT_URL": server.URL,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": missing, "AWS_SHARED_CREDENTIALS_FILE": missing,
	} {
		t.Setenv(name, value)
	}
}

func TestDownloadReturnsWhatUploadWrote(t *testing.T) {
	source := filepath.Join(t.TempDir(), "source")
	if err := storage.WriteFile(source, strings.NewReader("from a file")); err != nil {
		t.Fatal(err)
	}
	uri, destination := "file://"+t.TempDir()+"/new dir", t.TempDir()
	items := []storage.Item{{Name: "a/b.txt", Path: source}, {Name: "c.txt", Data: []byte("from memory")}}
	if err := storage.Upload(t.Context(), uri, storage.Access{}, items); err != nil {
		t.Fatal(err)
	}
	if err := storage.Download(t.Context(), uri, storage.Access{}, destination); err != nil {
		t.Fatal(err)
	}
	for name, expected := range map[string]string{"a/b.txt": "from a file", "c.txt": "from memory"} {
		if got, err := os.ReadFile(filepath.Join(destination, name)); string(got) != expected {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestDownloadRejectsAKeyOutsideTheDestination(t *testing.T) {
	useS3Endpoint(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<ListBucketResult><Contents><Key>out/../x</Key></Contents></ListBucketResult>")
	}))
	err := storage.Download(t.Context(), "s3://bucket/out", storage.Access{}, filepath.Join(t.TempDir(), "out"))
	if !strings.Contains(fmt.Sprint(err), "would be saved outside") {
		t.Errorf("got %v", err)
	}
}

func TestUploadAddsAHintToAnS3Error(t *testing.T) {
	useS3Endpoint(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<Error><Code>AccessDenied</Code><Message>No.</Message></Error>", http.StatusForbidden)
	}))
	err := storage.Upload(t.Context(), "s3://bucket", storage.Access{}, []storage.Item{{Name: "a"}})
	if !strings.Contains(fmt.Sprint(err), "S3 returned AccessDenied: No. Your AWS identity needs") {
		t.Errorf("got %v", err)
	}
}
