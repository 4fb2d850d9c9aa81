// Package entra fakes Microsoft Entra ID. It issues tokens to the real azidentity and MSAL, by client secret, device
// code or managed identity, and verifies them for the other fakes.
package entra

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"synapsekernel/internal/testing/fake/web"
)

// The only tenant, application and principal.
const (
	Tenant       = "7e57e57e-0000-4000-8000-000000000001"
	ClientID     = "7e57e57e-0000-4000-8000-000000000002"
	ObjectID     = "7e57e57e-0000-4000-8000-000000000003"
	ClientSecret = "fake-client-secret"
	UserName     = "user@example.com"
	// IdentityHeader is the value that the managed identity endpoint requires in X-IDENTITY-HEADER.
	IdentityHeader = "fake-identity-header"
)

// Authority serves the authentication host of one cloud.
type Authority struct {
	http.Handler
	Cloud Cloud

	lifetime     func() time.Duration
	key          []byte
	refreshToken string
	approved     sync.Map // Maps a user code to whether the user has entered it.
}

// New returns an authority that calls lifetime for each token that it issues.
func New(cloud Cloud, lifetime func() time.Duration) *Authority {
	mux := http.NewServeMux()
	a := &Authority{Handler: mux, Cloud: cloud, lifetime: lifetime, key: []byte(rand.Text()), refreshToken: rand.Text()}
	mux.HandleFunc("GET /common/discovery/instance", a.Discover)
	mux.HandleFunc("GET /{tenant}/v2.0/.well-known/openid-configuration", requireTenant(a.serveOpenIDConfiguration))
	mux.HandleFunc("POST /{tenant}/oauth2/v2.0/token", requireTenant(a.grantToken))
	mux.HandleFunc("POST /{tenant}/oauth2/v2.0/devicecode", requireTenant(a.startDeviceCode))
	mux.HandleFunc("POST /devicelogin", a.approveDeviceCode)
	return a
}

func writeError(w http.ResponseWriter, status int, code, description string) {
	web.WriteJSON(w, status, web.Object{"error": code, "error_description": description})
}

func requireTenant(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if tenant := r.PathValue("tenant"); !slices.Contains([]string{Tenant, "organizations", "common"}, tenant) {
			writeError(w, http.StatusBadRequest, "invalid_tenant",
				fmt.Sprintf("AADSTS90002: Tenant '%s' not found.", tenant))
			return
		}
		next(w, r)
	}
}

// Discover serves MSAL's instance discovery, which MSAL may request from the public cloud for any cloud.
func (a *Authority) Discover(w http.ResponseWriter, _ *http.Request) {
	host := a.Cloud.Authority
	web.WriteJSON(w, http.StatusOK, web.Object{
		"tenant_discovery_endpoint": "https://" + host + "/" + Tenant + "/v2.0/.well-known/openid-configuration",
		"api-version":               "1.1",
		"metadata": []web.Object{
			{"preferred_network": host, "preferred_cache": host, "aliases": []string{host}},
		},
	})
}

func (a *Authority) serveOpenIDConfiguration(w http.ResponseWriter, r *http.Request) {
	base := "https://" + a.Cloud.Authority + "/" + r.PathValue("tenant")
	web.WriteJSON(w, http.StatusOK, web.Object{
		"issuer":                        base + "/v2.0",
		"authorization_endpoint":        base + "/oauth2/v2.0/authorize",
		"token_endpoint":                base + "/oauth2/v2.0/token",
		"device_authorization_endpoint": base + "/oauth2/v2.0/devicecode",
	})
}

// parseResource returns the single resource in the request's scopes, or writes an error and returns false.
func parseResource(w http.ResponseWriter, r *http.Request) (string, bool) {
	scopes := slices.DeleteFunc(strings.Fields(r.PostFormValue("scope")), func(scope string) bool {
		return scope == "openid" || scope == "profile" || scope == "offline_access"
	})
	if len(scopes) == 1 {
		if name, found := strings.CutSuffix(scopes[0], "/.default"); found {
			return name, true
		}
	}
	writeError(w, http.StatusBadRequest, "invalid_scope",
		"AADSTS70011: The provided value for the input parameter 'scope' is not valid.")
	return "", false
}

func (a *Authority) grantToken(w http.ResponseWriter, r *http.Request) {
	audience, valid := parseResource(w, r)
	if !valid {
		return
	}
	lifetime := a.lifetime()
	seconds := int(lifetime.Seconds())
	response := web.Object{
		"token_type":     "Bearer",
		"expires_in":     seconds,
		"ext_expires_in": seconds,
		"access_token":   a.IssueToken(audience, lifetime),
	}
	const grantPrefix = "urn:ietf:params:oauth:grant-type:"
	switch grant := strings.TrimPrefix(r.PostFormValue("grant_type"), grantPrefix); grant {
	case "client_credentials":
		if r.PostFormValue("client_id") != ClientID {
			writeError(w, http.StatusBadRequest, "unauthorized_client",
				"AADSTS700016: The application was not found in the directory.")
			return
		}
		if r.PostFormValue("client_secret") != ClientSecret {
			writeError(w, http.StatusUnauthorized, "invalid_client", "AADSTS7000215: Invalid client secret provided.")
			return
		}
	case "device_code":
		approved, _ := a.approved.Load(strings.TrimPrefix(r.PostFormValue("device_code"), "device-"))
		if approved != true {
			writeError(w, http.StatusBadRequest, "authorization_pending",
				"AADSTS70016: Authorization is pending. Continue polling.")
			return
		}
		a.addUser(response, r)
	case "refresh_token":
		if r.PostFormValue("refresh_token") != a.refreshToken {
			writeError(w, http.StatusBadRequest, "invalid_grant",
				"AADSTS9002313: Invalid request. Request is malformed or invalid.")
			return
		}
		a.addUser(response, r)
	default:
		writeError(w, http.StatusBadRequest, "unsupported_grant_type",
			"AADSTS70003: The app requested an unsupported grant type "+grant)
		return
	}
	web.WriteJSON(w, http.StatusOK, response)
}

// addUser adds the fields that MSAL requires to cache the account and refresh its tokens silently.
func (a *Authority) addUser(response web.Object, r *http.Request) {
	response["refresh_token"], response["scope"] = a.refreshToken, r.PostFormValue("scope")
	response["id_token"] = a.sign(jwt.MapClaims{"aud": r.PostFormValue("client_id"), "preferred_username": UserName},
		time.Hour)
	response["client_info"] = base64.RawURLEncoding.EncodeToString(
		fmt.Appendf(nil, `{"uid":%q,"utid":%q}`, ObjectID, Tenant),
	)
}

func (a *Authority) startDeviceCode(w http.ResponseWriter, r *http.Request) {
	if _, valid := parseResource(w, r); !valid {
		return
	}
	code, page := rand.Text()[:9], "https://"+a.Cloud.Authority+"/devicelogin"
	a.approved.Store(code, false)
	web.WriteJSON(w, http.StatusOK, web.Object{
		"user_code":        code,
		"device_code":      "device-" + code,
		"verification_uri": page,
		"expires_in":       900,
		"interval":         1,
		"message": fmt.Sprintf(
			"To sign in, use a web browser to open the page %s and enter the code %s to authenticate.",
			page,
			code,
		),
	})
}

// approveDeviceCode serves the page on which the user enters the code.
func (a *Authority) approveDeviceCode(w http.ResponseWriter, r *http.Request) {
	if !a.approved.CompareAndSwap(r.FormValue("code"), false, true) {
		writeError(w, http.StatusBadRequest, "bad_verification_code", "The code is unknown or already used.")
	}
}

// ServeManagedIdentity serves the endpoint that App Service sets in IDENTITY_ENDPOINT.
func (a *Authority) ServeManagedIdentity(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if r.Header.Get("X-IDENTITY-HEADER") != IdentityHeader ||
		query.Get("resource") == "" || query.Get("api-version") == "" {
		writeError(w, http.StatusBadRequest, "invalid_request",
			"X-IDENTITY-HEADER, resource and api-version are required.")
		return
	}
	lifetime := a.lifetime()
	web.WriteJSON(w, http.StatusOK, web.Object{
		"token_type":   "Bearer",
		"access_token": a.IssueToken(query.Get("resource"), lifetime),
		"resource":     query.Get("resource"),
		"expires_on":   strconv.FormatInt(time.Now().Add(lifetime).Unix(), 10),
		"client_id":    ClientID,
	})
}
