package mailbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"synapsekernel/internal/cloud/storage"
	"synapsekernel/internal/rest"
)

// blobStore is a session's prefix in a storage container. Its retryable errors satisfy rest.IsTransient.
type blobStore struct {
	container *container.Client
	prefix    string
}

// createDirectory writes the directory marker, without which Hadoop lists the container many times for each file.
func (s *blobStore) createDirectory(ctx context.Context) error {
	options := &blockblob.UploadOptions{Metadata: map[string]*string{"hdi_isfolder": new("true")}}
	_, err := s.container.NewBlockBlobClient(s.prefix).Upload(ctx, streaming.NopCloser(bytes.NewReader(nil)), options)
	return translateError(err)
}

func (s *blobStore) writeBlob(ctx context.Context, name string, content []byte) error {
	body := streaming.NopCloser(bytes.NewReader(content))
	_, err := s.container.NewBlockBlobClient(s.prefix+"/"+name).Upload(ctx, body, nil)
	return translateError(err)
}

// readBlob returns no bytes for a missing blob, as for one that Hadoop has only begun to write.
// Of a blob above maxBytes it returns the first byte, which is not a valid message.
func (s *blobStore) readBlob(ctx context.Context, name string, maxBytes int64) ([]byte, error) {
	response, err := s.container.NewBlobClient(s.prefix+"/"+name).DownloadStream(ctx, nil)
	if getStatusCode(err) == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, translateError(err)
	}
	defer response.Body.Close()
	size := int64(1)
	if response.ContentLength != nil && *response.ContentLength <= maxBytes {
		size = *response.ContentLength
	}
	content := make([]byte, size)
	_, err = io.ReadFull(response.Body, content)
	return content, translateError(err)
}

func (s *blobStore) deletePath(ctx context.Context, path string) error {
	_, err := s.container.NewBlobClient(path).Delete(ctx, nil)
	if getStatusCode(err) == http.StatusNotFound {
		return nil
	}
	return translateError(err)
}

func (s *blobStore) deleteAll(ctx context.Context) error {
	paths := []string{s.prefix}
	pager := s.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: new(s.prefix + "/")})
	for pager.More() {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return translateError(err)
		}
		for _, item := range page.Segment.BlobItems {
			paths = append(paths, *item.Name)
		}
	}
	// A data lake deletes only empty directories.
	for _, path := range slices.Backward(paths) {
		if err := s.deletePath(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

func getStatusCode(err error) int {
	if responseErr, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return responseErr.StatusCode
	}
	return 0
}

func translateError(err error) error {
	status := getStatusCode(err)
	if err != nil && (status == 0 || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError) {
		return rest.MarkTransient(storage.TranslateAzureError(err))
	}
	return storage.TranslateAzureError(err)
}
