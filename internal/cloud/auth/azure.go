package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	azlog "github.com/Azure/azure-sdk-for-go/sdk/azcore/log"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"golang.org/x/sync/semaphore"

	"synapsekernel/internal/debuglog"
	"synapsekernel/internal/notice"
	"synapsekernel/internal/rest"
)

// Credential is the user's Azure identity in one cloud and tenant. It implements azcore.TokenCredential.
type Credential struct {
	cloud  Cloud
	tenant string
	// lock is a semaphore so that a waiter can cancel: its holder may be waiting for the user.
	lock *semaphore.Weighted
	// source is the first credential that succeeded. It is retained, so the identity never changes during a session.
	source azcore.TokenCredential
	tokens sync.Map // by scope
}

type cachedToken struct {
	azcore.AccessToken
	renewAt time.Time
}

var credentials sync.Map

// These events name the credential that DefaultAzureCredential selects, and the reason for each one that it skips.
func init() {
	azlog.SetEvents(azidentity.EventAuthentication)
	azlog.SetListener(func(_ azlog.Event, text string) { slog.Debug("azidentity", "event", text) })
}

// Credential returns the process's single credential for tenant, so that the user authenticates once.
// An empty tenant selects AZURE_TENANT_ID, or else the user's home tenant.
func (c Cloud) Credential(tenant string) *Credential {
	tenant = cmp.Or(tenant, os.Getenv("AZURE_TENANT_ID"))
	created := &Credential{cloud: c, tenant: tenant, lock: semaphore.NewWeighted(1)}
	credential, _ := credentials.LoadOrStore(c.Name+"/"+tenant, created)
	return credential.(*Credential)
}

// GetToken returns a cached token, and renews it before it expires.
func (c *Credential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	scope := strings.Join(options.Scopes, " ")
	if cached, isFresh := c.lookUp(scope); isFresh && options.Claims == "" {
		return cached, nil
	}
	if c.lock.Acquire(ctx, 1) != nil {
		return azcore.AccessToken{}, context.Cause(ctx)
	}
	defer c.lock.Release(1)
	cached, isFresh := c.lookUp(scope)
	if isFresh && options.Claims == "" {
		return cached, nil
	}
	token, err := c.fetchToken(ctx, options)
	if err != nil {
		if options.Claims != "" || !time.Now().Before(cached.ExpiresOn) {
			return token, err
		}
		token = cached
	}
	// Wall-clock time, because the monotonic clock stops while a laptop is suspended.
	renewAt := token.ExpiresOn.Round(0).Add(-min(5*time.Minute, time.Until(token.ExpiresOn)/2))
	c.tokens.Store(scope, cachedToken{token, renewAt})
	return token, nil
}

func (c *Credential) lookUp(scope string) (token azcore.AccessToken, isFresh bool) {
	stored, _ := c.tokens.Load(scope)
	cached, _ := stored.(cachedToken)
	return cached.AccessToken, time.Now().Before(cached.renewAt)
}

func (c *Credential) fetchToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	request := func(source azcore.TokenCredential) (azcore.AccessToken, error) {
		token, err := source.GetToken(ctx, options)
		debuglog.AddSecrets(token.Token)
		slog.DebugContext(ctx, "Azure authentication", "source", fmt.Sprintf("%T", source), "cloud", c.cloud.Name,
			"tenant", c.tenant, "scopes", options.Scopes, "expires", token.ExpiresOn, "error", err)
		return token, err
	}
	if c.source != nil {
		token, err := request(c.source)
		if failure, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && isOutage(failure) {
			err = rest.MarkTransient(fmt.Errorf("the Azure token could not be renewed: %w", err))
		} else if err != nil {
			err = fmt.Errorf("the Azure token could not be renewed. Run `az login`; the session continues.\n%w", err)
		}
		return token, err
	}
	var failures error
	for source, err := range c.listSources {
		var token azcore.AccessToken
		if err == nil {
			token, err = request(source)
		}
		if err == nil {
			c.source = source
			return token, nil
		}
		failures = errors.Join(failures, err)
		if ctx.Err() != nil {
			break
		}
	}
	return azcore.AccessToken{}, fmt.Errorf("Azure authentication failed. Run `az login`, "+
		"or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET.\n%w", failures)
}

// isOutage distinguishes an unreachable authority from one that rejects the credential.
func isOutage(failure *azidentity.AuthenticationFailedError) bool {
	if response := failure.RawResponse; response != nil {
		return response.StatusCode >= 500 || response.StatusCode == http.StatusTooManyRequests
	}
	// The CLI reports both as text.
	return !strings.Contains(failure.Error(), "AADSTS") && !strings.Contains(failure.Error(), "az login")
}

// listSources yields the credentials to try, in order. One that the user configured explicitly has no fallback.
// The CLI precedes a managed identity, so that a user who ran `az login` on an Azure machine acts as themselves.
func (c *Credential) listSources(yield func(azcore.TokenCredential, error) bool) {
	debuglog.AddSecrets(os.Getenv("AZURE_CLIENT_SECRET"), os.Getenv("AZURE_PASSWORD"))
	authority := cmp.Or(os.Getenv("AZURE_AUTHORITY_HOST"), c.cloud.Authority)
	options := azcore.ClientOptions{
		Cloud:     cloud.Configuration{ActiveDirectoryAuthorityHost: authority},
		Transport: rest.SharedClient(),
		Retry:     policy.RetryOptions{TryTimeout: 30 * time.Second},
	}
	selected := os.Getenv("AZURE_TOKEN_CREDENTIALS")
	if selected == "" {
		environmentOptions := &azidentity.EnvironmentCredentialOptions{ClientOptions: options}
		if environment, err := azidentity.NewEnvironmentCredential(environmentOptions); err == nil {
			yield(environment, nil)
			return
		}
		cliOptions := &azidentity.AzureCLICredentialOptions{TenantID: c.tenant}
		if _, err := exec.LookPath("az"); err == nil && !yield(azidentity.NewAzureCLICredential(cliOptions)) {
			return
		}
	}
	if !strings.EqualFold(selected, "DeviceCodeCredential") {
		defaultOptions := &azidentity.DefaultAzureCredentialOptions{ClientOptions: options, TenantID: c.tenant}
		if !yield(azidentity.NewDefaultAzureCredential(defaultOptions)) || selected != "" {
			return
		}
	}
	yield(azidentity.NewDeviceCodeCredential(&azidentity.DeviceCodeCredentialOptions{
		ClientOptions: options, TenantID: c.tenant, UserPrompt: promptForDeviceCode,
	}))
}

func promptForDeviceCode(ctx context.Context, code azidentity.DeviceCodeMessage) error {
	if !notice.HasListener(ctx) {
		return errors.New("a device code requires an interactive user; run a cell, or `az login`")
	}
	debuglog.AddSecrets(code.UserCode)
	notice.Report(ctx, notice.AuthPrompt, "To sign in to Azure, open %s and enter the code %s",
		code.VerificationURL, code.UserCode)
	return nil
}

// Token returns a token for the service that audience identifies.
func (c *Credential) Token(ctx context.Context, audience string) (string, error) {
	token, err := c.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{audience + "/.default"}})
	return token.Token, err
}

// NewAuthorizer returns an Authorizer that sends tokens for this audience.
func (c *Credential) NewAuthorizer(audience string) rest.Authorizer { return azureBearer{c, audience} }

type azureBearer struct {
	credential *Credential
	audience   string
}

func (b azureBearer) Authorize(request *http.Request, _ []byte) error {
	token, err := b.credential.Token(request.Context(), b.audience)
	request.Header.Set("Authorization", "Bearer "+token)
	return err
}

func (b azureBearer) Invalidate() { b.credential.tokens.Delete(b.audience + "/.default") }
