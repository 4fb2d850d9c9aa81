package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/sync/semaphore"
)

type fakeAuthority struct {
	issuedCount int
	delay       time.Duration
	err         error
}

func (a *fakeAuthority) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	time.Sleep(a.delay)
	if a.err != nil {
		return azcore.AccessToken{}, a.err
	}
	a.issuedCount++
	return azcore.AccessToken{Token: fmt.Sprint(a.issuedCount), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestTokenIsRenewedEarlyAndSurvivesAFailedRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := new(fakeAuthority)
		credential := &Credential{source: source, lock: semaphore.NewWeighted(1)}
		expectTokenAfter := func(delay time.Duration, expected string) {
			t.Helper()
			time.Sleep(delay)
			if token, err := credential.Token(t.Context(), "service"); token != expected || err != nil {
				t.Errorf("got %q, %v; expected %q", token, err, expected)
			}
		}
		expectTokenAfter(0, "1")
		expectTokenAfter(50*time.Minute, "1")
		expectTokenAfter(6*time.Minute, "2")
		credential.NewAuthorizer("service").Invalidate()
		expectTokenAfter(0, "3")
		source.err = errors.New("revoked")
		expectTokenAfter(58*time.Minute, "3")
		time.Sleep(3 * time.Minute)
		if _, err := credential.Token(t.Context(), "service"); !strings.Contains(fmt.Sprint(err), "az login") {
			t.Errorf("got %v", err)
		}
	})
}

func TestTokenIsFetchedOnceAndAWaiterCanCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		credential := &Credential{source: &fakeAuthority{delay: time.Minute}, lock: semaphore.NewWeighted(1)}
		go func() { _, _ = credential.Token(t.Context(), "service") }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := credential.Token(ctx, "service"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		if token, err := credential.Token(t.Context(), "service"); token != "1" {
			t.Errorf("got %q, %v", token, err)
		}
	})
}

// The credentials are only constructed, which sends no request.
func TestListSourcesOrder(t *testing.T) {
	withCLI := t.TempDir()
	if err := os.WriteFile(filepath.Join(withCLI, "az"), nil, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ selected, clientSecret, path, expected string }{
		{"", "", withCLI, "AzureCLI DefaultAzure DeviceCode"},
		{"", "", "", "DefaultAzure DeviceCode"},
		{"", "secret", withCLI, "Environment"},
		{"EnvironmentCredential", "secret", withCLI, "DefaultAzure"},
		{"devicecodecredential", "secret", withCLI, "DeviceCode"},
	} {
		for name, value := range map[string]string{
			"AZURE_TOKEN_CREDENTIALS": test.selected, "AZURE_CLIENT_SECRET": test.clientSecret, "PATH": test.path,
			"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "client", "AZURE_CLIENT_CERTIFICATE_PATH": "",
		} {
			t.Setenv(name, value)
			if value == "" {
				os.Unsetenv(name)
			}
		}
		var names []string
		for source, err := range (&Credential{cloud: Clouds[0]}).listSources {
			if err != nil {
				t.Fatal(err)
			}
			name := strings.TrimPrefix(fmt.Sprintf("%T", source), "*azidentity.")
			names = append(names, strings.TrimSuffix(name, "Credential"))
		}
		if got := strings.Join(names, " "); got != test.expected {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestFindCloudFollowsAzuresTools(t *testing.T) {
	directory := t.TempDir()
	t.Setenv("AZURE_CONFIG_DIR", directory)
	t.Setenv("AZURE_AUTHORITY_HOST", "")
	t.Setenv("AZUREML_CURRENT_CLOUD", "")
	expectCloud := func(name, expected string) {
		t.Helper()
		if cloud, err := FindCloud(name); cloud.Name != expected {
			t.Errorf("got %q, %v; expected %q", cloud.Name, err, expected)
		}
	}
	expectCloud("", "AzureCloud")
	settings := []byte("[cloud]\r\nname = AzureChinaCloud\r\n")
	if err := os.WriteFile(filepath.Join(directory, "config"), settings, 0o600); err != nil {
		t.Fatal(err)
	}
	expectCloud("", "AzureChinaCloud")
	t.Setenv("AZURE_AUTHORITY_HOST", "https://login.microsoftonline.us/")
	expectCloud("", "AzureUSGovernment")
	t.Setenv("AZUREML_CURRENT_CLOUD", "AzureCloud")
	expectCloud("", "AzureCloud")
	expectCloud("azurechinacloud", "AzureChinaCloud")
	expectCloud("AzureGermanCloud", "")
}

func TestSecretCachesACommandsOutputUntilInvalidated(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	token := &Secret{Command: []string{"cat", file}}
	writeAndGet := func(text string) (string, error) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return token.Get(t.Context())
	}
	first, _ := writeAndGet("one\r\n")
	cached, _ := writeAndGet("two\n")
	Static{Token: token}.Invalidate()
	renewed, _ := writeAndGet("two\n")
	if first != "one" || cached != "one" || renewed != "two" {
		t.Errorf("got %q, %q, %q", first, cached, renewed)
	}
	Static{Token: token}.Invalidate()
	if _, err := writeAndGet("Welcome\nhunter2\n"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("two lines gave %v", err)
	}
}

func TestSigV4SignsStaticHeaders(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "key-id", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": missing, "AWS_SHARED_CREDENTIALS_FILE": missing, "TEAM": "data\r\n",
	} {
		t.Setenv(name, value)
	}
	settings, err := LoadAuthenticatedAWSConfig(t.Context(), "eu-west-1", "")
	if err != nil {
		t.Fatal(err)
	}
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	static := Static{Headers: map[string]*Secret{"X-Team": {Variable: "TEAM"}}, Next: NewSigV4(settings, "service")}
	err = static.Authorize(request, nil)
	signature := request.Header.Get("Authorization")
	if request.Header.Get("X-Team") != "data" || !strings.Contains(signature, ";x-team") {
		t.Errorf("got %v, %v", request.Header, err)
	}
}
