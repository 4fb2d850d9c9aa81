package azureml

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/google/uuid"

	"synapsekernel/internal/cloud/storage"
	"synapsekernel/internal/fileset"
	"synapsekernel/internal/rest"
)

const hashVersion = "202208"

// hashContent returns the hash by which Azure ML's SDK finds a snapshot. files must be in snapshot order.
func hashContent(files []fileset.File) (string, error) {
	hash := sha256.New()
	fmt.Fprint(hash, len(files))
	for _, file := range files {
		fmt.Fprintf(hash, "#%s#%d", file.Name, file.Size)
	}
	buffer := make([]byte, 1<<16)
	for _, file := range files {
		content, err := os.Open(file.Path)
		if err != nil {
			return "", err
		}
		// Hiding WriteTo makes the copy use this buffer, and not a new one for each file.
		_, err = io.CopyBuffer(hash, struct{ io.Reader }{content}, buffer)
		content.Close()
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

// UploadCode returns the ID of a code snapshot with these files, uploading them only if the workspace has none.
func (c *Client) UploadCode(ctx context.Context, directoryName string, files []fileset.File) (string, error) {
	hash, err := hashContent(files)
	if err != nil {
		return "", err
	}
	name := uuid.NewString()
	lookupURL := c.formatURL(assetsAPI, Codes, name, "versions") + "&hash=" + hash + "&hashVersion=" + hashVersion
	existing, err := listPages[resource[struct{}]](ctx, c.arm, lookupURL, 1)
	if err != nil {
		return "", err
	}
	if len(existing) > 0 {
		return existing[0].ID, nil
	}

	var pending struct {
		BlobReferenceForConsumption struct {
			BlobURI    string
			Credential struct{ SASURI string }
		}
	}
	startURL := c.formatURL(assetsAPI, Codes, name, "versions", "1", "startPendingUpload")
	call := rest.Call{Method: http.MethodPost, URL: startURL, Result: &pending}
	if err := c.send(ctx, call, map[string]string{"pendingUploadType": "TemporaryBlobReference"}); err != nil {
		return "", err
	}
	destination := pending.BlobReferenceForConsumption
	blobs, err := container.NewClientWithNoCredential(destination.Credential.SASURI, newBlobOptions())
	if err != nil {
		return "", storage.TranslateAzureError(err)
	}
	if err := uploadFiles(ctx, blobs, directoryName+"/", files, hash, name); err != nil {
		return "", err
	}
	return c.put(ctx, c.formatURL(assetsAPI, Codes, name, "versions", "1"), struct {
		IsAnonymous bool              `json:"isAnonymous"`
		CodeURI     string            `json:"codeUri"`
		Properties  map[string]string `json:"properties"`
	}{
		true, strings.TrimRight(destination.BlobURI, "/") + "/" + directoryName,
		map[string]string{"hash_sha256": hash, "hash_version": hashVersion},
	})
}

// UploadData puts a job's local input in a datastore, unless it is there already, and returns the
// datastore path of its prefix. With no name the datastore is the default one.
func (c *Client) UploadData(ctx context.Context, datastore string, files []fileset.File) (string, error) {
	hash, err := hashContent(files)
	if err != nil {
		return "", err
	}
	store, err := c.GetDatastore(ctx, datastore)
	if err != nil {
		return "", err
	}
	blobs, err := c.NewContainerClient(ctx, store)
	if err != nil {
		return "", err
	}
	prefix := "LocalUpload/" + hash + "/"
	path := "azureml://datastores/" + store.Name + "/paths/" + prefix
	first, err := blobs.NewBlobClient(prefix+files[0].Name).GetProperties(ctx, nil)
	if err != nil && !bloberror.HasCode(err, bloberror.BlobNotFound) {
		return "", storage.TranslateAzureError(err)
	}
	if status := first.Metadata["Upload_status"]; status != nil && *status == "completed" {
		return path, nil
	}
	return path, uploadFiles(ctx, blobs, prefix, files, hash, uuid.NewString())
}

// uploadFiles uploads files, and then sets the metadata on the first by which Azure ML's SDK marks a complete upload.
func uploadFiles(
	ctx context.Context, blobs *container.Client, prefix string, files []fileset.File, hash, asset string,
) error {
	items := make([]storage.Item, len(files))
	for index, file := range files {
		items[index] = storage.Item{Name: file.Name, Path: file.Path}
	}
	if err := storage.UploadToContainer(ctx, blobs, prefix, items); err != nil {
		return err
	}
	// Otherwise every later job with the old content would get the new.
	if after, err := hashContent(files); err != nil || after != hash {
		return fmt.Errorf("a file beside %s changed during the upload, so nothing was submitted. Run the job again",
			files[0].Path)
	}
	metadata := map[string]*string{"upload_status": new("completed"), "name": &asset, "version": new("1")}
	_, err := blobs.NewBlobClient(prefix+files[0].Name).SetMetadata(ctx, metadata, nil)
	return storage.TranslateAzureError(err)
}
