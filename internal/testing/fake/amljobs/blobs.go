package amljobs

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"synapsekernel/internal/testing/fake/storage"
	"synapsekernel/internal/testing/fake/web"
)

// getBlobURL returns the URL of path in the workspace's storage account.
func (s *service) getBlobURL(path string) string {
	host := storage.WorkspaceAccount + ".blob." + s.env.Authority.Cloud.Storage
	return (&url.URL{Scheme: "https", Host: host, Path: "/" + path}).String()
}

// createSAS returns a shared access signature for container that expires in one hour.
func createSAS(container, permissions string) (string, error) {
	key, err := azblob.NewSharedKeyCredential(storage.WorkspaceAccount, storage.AccountKey)
	if err != nil {
		return "", err
	}
	query, err := sas.BlobSignatureValues{
		Version:       "2021-12-02",
		ContainerName: container,
		Permissions:   permissions,
		ExpiryTime:    time.Now().UTC().Add(time.Hour),
	}.SignWithSharedKey(key)
	return query.Encode(), err
}

func (s *service) listSecrets(r *http.Request) (any, error) {
	var request struct {
		ExpirableSecret  bool
		ExpireAfterHours int
	}
	if err := decodeStrict(web.ReadBody(r), &request); err != nil {
		return nil, err
	}
	if "/datastores/"+r.PathValue("name") != defaultDatastore {
		return nil, errors.New("the datastore has no credentials")
	}
	if !request.ExpirableSecret {
		return web.Object{"secretsType": "AccountKey", "key": storage.AccountKey}, nil
	}
	signature, err := createSAS("default", "racwdl")
	return web.Object{"secretsType": "Sas", "sasToken": signature}, err
}

func (s *service) callStorage(method, target string, content []byte) ([]byte, error) {
	request := httptest.NewRequest(method, target, bytes.NewReader(content))
	request.Header.Set("x-ms-blob-type", "BlockBlob")
	response := web.Relay(s.env.Blobs, request)
	if !response.OK() {
		return nil, fmt.Errorf("%s %s: HTTP %d", method, target, response.Status)
	}
	return response.Body, nil
}

// listBlobs returns the names of the blobs under directory ("container/prefix"), relative to it.
func (s *service) listBlobs(directory string) (names []string, err error) {
	container, prefix, _ := strings.Cut(directory+"/", "/")
	for marker, more := "", true; more; more = marker != "" {
		query := url.Values{"restype": {"container"}, "comp": {"list"}, "prefix": {prefix}, "marker": {marker}}
		listing, err := s.callStorage(http.MethodGet, s.getBlobURL(container)+"?"+query.Encode(), nil)
		if err != nil {
			return nil, err
		}
		var page struct {
			Names      []string `xml:"Blobs>Blob>Name"`
			NextMarker string
		}
		if err := xml.Unmarshal(listing, &page); err != nil {
			return nil, err
		}
		for _, name := range page.Names {
			names = append(names, strings.TrimPrefix(name, prefix))
		}
		marker = page.NextMarker
	}
	return names, nil
}

func (s *service) download(directory, outputDirectory string) error {
	names, err := s.listBlobs(directory)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the snapshot contains the non-local path %q", name)
		}
		content, err := s.callStorage(http.MethodGet, s.getBlobURL(directory+"/"+name), nil)
		path := filepath.Join(outputDirectory, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600))
		if err != nil {
			return err
		}
	}
	return nil
}
