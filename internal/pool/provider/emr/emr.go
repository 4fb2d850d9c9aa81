// Package emr provides the Livy endpoint of an Amazon EMR Serverless application.
package emr

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"synapsekernel/internal/cloud/auth"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/pool/provider"
	"synapsekernel/internal/pool/provider/livyendpoint"
	"synapsekernel/internal/rest"
	"synapsekernel/livy"
)

var Type = pool.Type{Name: typeName, MatchesHost: hostPattern.MatchString, Open: provider.NewOpener(open)}

const (
	typeName = "emr-serverless"
	roleKey  = "emr-serverless.session.executionRoleArn"
)

// hostPattern captures the application's ID and its region.
var hostPattern = regexp.MustCompile(
	`^([a-z0-9]+)\.livy\.emr-serverless-services\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?$`)

type configKeys struct {
	livyendpoint.Keys
	Region  string `toml:"region"`
	Profile string `toml:"profile"`
	Role    string `toml:"role"`
}

type emrProvider struct {
	livyendpoint.Endpoint
	role string
}

func open(target *pool.Pool, keys configKeys) (provider.Provider, error) {
	p := newProvider(target, keys)
	return p, p.Configure(keys.Keys)
}

// Import returns the provider for an endpoint from another tool's config file, which authenticates as AWS's sparkmagic
// plug-in does.
func Import(target *pool.Pool, keys livyendpoint.Keys, defaults livy.Spec) (provider.Provider, error) {
	target.Type = typeName
	role := cmp.Or(target.Conf[roleKey], os.Getenv("EMR_SERVERLESS_SESSION_RUNTIME_ROLE_ARN"))
	p := newProvider(target, configKeys{Keys: keys, Role: role})
	p.Defaults = defaults
	return p, p.Configure(keys)
}

func newProvider(target *pool.Pool, keys configKeys) *emrProvider {
	target.Capabilities = pool.Capabilities{Sessions: true, Persistent: true}
	p := &emrProvider{Pool: target, Dialect: livy.EMRServerless, role: keys.Role}
	var config aws.Config
	p.Authenticate = func(ctx context.Context) (_ string, _ rest.Authorizer, err error) {
		region := keys.Region
		if match := hostPattern.FindStringSubmatch(livyendpoint.ParseHost(target.URL)); match != nil {
			region = match[2]
		}
		config, err = auth.LoadAWSConfig(ctx, region, keys.Profile)
		if err == nil && config.Region == "" {
			err = fmt.Errorf("the URL of pool %s does not contain the AWS region; set region in its entry", target.Name)
		}
		return target.URL, auth.NewSigV4(config, "emr-serverless"), err
	}
	// The URL of a gateway does not name the application.
	if match := hostPattern.FindStringSubmatch(livyendpoint.ParseHost(strings.TrimSpace(keys.URL))); match != nil {
		p.StartApplication = func(ctx context.Context) error { return startApplication(ctx, config, match[1]) }
	}
	return p
}

// CheckConnection does not start a stopped application, whose initial capacity would cost money.
func (p *emrProvider) CheckConnection(ctx context.Context) (string, error) {
	note, err := p.Endpoint.CheckConnection(ctx)
	if livy.IsApplicationStopped(err) && p.StartApplication != nil {
		return "the application is stopped, and a session's start will start it", nil
	}
	return note, err
}

func (p *emrProvider) CompleteSettings(ctx context.Context, requested pool.Settings, effective *pool.Settings) error {
	effective.Conf[roleKey] = cmp.Or(requested.Conf[roleKey], p.role, effective.Conf[roleKey])
	if effective.Conf[roleKey] == "" {
		return fmt.Errorf("EMR Serverless needs a role for the session to run as. "+
			"Set role in the pool's entry, or give --conf %s=ARN", roleKey)
	}
	return p.Endpoint.CompleteSettings(ctx, requested, effective)
}
