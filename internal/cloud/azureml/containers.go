package azureml

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"synapsekernel/internal/cloud/auth"
	"synapsekernel/internal/rest"
)

// signatureRenewalInterval is half of a datastore signature's lifetime.
const signatureRenewalInterval = 30 * time.Minute

// NewContainerClient returns a client for a datastore's container. It uses the datastore's own credentials if it
// has any that the user may read, and else the user's identity. The client does not expire.
func (c *Client) NewContainerClient(ctx context.Context, store Datastore) (*container.Client, error) {
	if _, err := store.SparkURI(""); err != nil {
		return nil, err
	}
	host := store.AccountName + ".blob." + store.Endpoint
	containerURL := "https://" + host + "/" + store.ContainerName + store.Filesystem
	if kind := store.Credentials.CredentialsType; kind == "AccountKey" || kind == "Sas" {
		signer := &signer{fetch: func(ctx context.Context) (string, error) { return c.getSignature(ctx, store.Name) }}
		signature, err := signer.getSignature(ctx)
		if err != nil && rest.StatusCode(err) == 0 {
			return nil, err
		}
		if signature != "" {
			return container.NewClientWithNoCredential(containerURL, newBlobOptions(signer))
		}
	}
	if !auth.InDomain(host, "blob."+c.Cloud.StorageDomain) {
		return nil, fmt.Errorf("the datastore %q is on %s, which is not Azure Storage, so it gets no Azure token",
			store.Name, host)
	}
	return container.NewClient(containerURL, c.credential, newBlobOptions())
}

func newBlobOptions(policies ...policy.Policy) *container.ClientOptions {
	retry := policy.RetryOptions{MaxRetries: 8, RetryDelay: 100 * time.Millisecond, MaxRetryDelay: 10 * time.Second}
	return &container.ClientOptions{Transport: rest.SharedClient(), Retry: retry, PerRetryPolicies: policies}
}

func (c *Client) getSignature(ctx context.Context, datastore string) (string, error) {
	var secrets struct{ SASToken string }
	request := map[string]any{"expirableSecret": true, "expireAfterHours": 1}
	secretsURL := c.formatURL(secretsAPI, "datastores", datastore, "listSecrets")
	err := c.send(ctx, rest.Call{Method: http.MethodPost, URL: secretsURL, Result: &secrets}, request)
	return strings.TrimPrefix(secrets.SASToken, "?"), err
}

// signer puts a shared access signature on each request, and renews it before it expires.
type signer struct {
	fetch func(context.Context) (string, error)

	mutex     sync.Mutex
	signature string
	renewAt   time.Time
}

func (s *signer) getSignature(ctx context.Context) (string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if time.Now().Before(s.renewAt) {
		return s.signature, nil
	}
	signature, err := s.fetch(ctx)
	if err == nil {
		// Wall-clock time, because the monotonic clock stops while the machine is suspended.
		s.signature, s.renewAt = signature, time.Now().Round(0).Add(signatureRenewalInterval)
	}
	return signature, err
}

func (s *signer) Do(request *policy.Request) (*http.Response, error) {
	signature, err := s.getSignature(request.Raw().Context())
	if err != nil {
		return nil, err
	}
	requestURL := request.Raw().URL
	requestURL.RawQuery = strings.TrimPrefix(requestURL.RawQuery+"&"+signature, "&")
	return request.Next()
}
