package entra

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// IssueToken returns an access token for a resource such as "https://storage.azure.com".
func (a *Authority) IssueToken(resource string, lifetime time.Duration) string {
	return a.sign(jwt.MapClaims{"aud": resource, "appid": ClientID}, lifetime)
}

func (a *Authority) sign(claims jwt.MapClaims, lifetime time.Duration) string {
	now := time.Now()
	claims["iss"], claims["tid"] = "https://sts.windows.net/"+Tenant+"/", Tenant
	claims["oid"], claims["sub"], claims["uti"] = ObjectID, ObjectID, rand.Text()
	// exp is rounded up, so that a token does not expire before expires_in has elapsed.
	claims["iat"], claims["nbf"], claims["exp"] = now.Unix()-1, now.Unix()-1, now.Add(lifetime).Unix()+1
	token, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(a.key) // HMAC cannot fail.
	return token
}

// Verify checks that r has an unexpired bearer token from this authority for one of audiences. An audience has no
// "https://" and no trailing slash.
func (a *Authority) Verify(r *http.Request, audiences ...string) error {
	token, found := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !found {
		return errors.New("the request has no bearer token")
	}
	return a.VerifyToken(token, audiences...)
}

// VerifyToken is Verify for a token that is not in the Authorization header.
func (a *Authority) VerifyToken(token string, audiences ...string) error {
	claims := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(token, claims, func(*jwt.Token) (any, error) { return a.key, nil },
		jwt.WithValidMethods([]string{"HS256"}))
	if err != nil {
		return err
	}
	audience, _ := claims["aud"].(string)
	if !slices.Contains(audiences, strings.TrimRight(strings.TrimPrefix(audience, "https://"), "/")) {
		return fmt.Errorf("the token is for the wrong audience %q; expected https://%s", audience, audiences[0])
	}
	return nil
}
