package pool

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"time"

	"synapsekernel/internal/secret"
	"synapsekernel/internal/sparkconf"
)

// defaultIdleTimeout applies to a persistent session, which costs money until it is stopped.
const defaultIdleTimeout = 30 * time.Minute

var sessionNamePattern = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,62}$`)

// Settings configure a session. A zero field is unset. The JSON keys are part of the session record format.
type Settings struct {
	Name      string              `json:"Name"`
	Conf      map[string]string   `json:"Conf"`
	Resources sparkconf.Resources `json:"Sizes"`
	// Environment and EnvironmentVersion are the arguments of sparkconf.ParseEnvironment.
	Environment        string        `json:"Environment"`
	EnvironmentVersion string        `json:"EnvironmentVersion"`
	InstanceType       string        `json:"InstanceType"`
	RuntimeVersion     string        `json:"RuntimeVersion"`
	Keep               bool          `json:"Keep"`
	IdleTimeout        time.Duration `json:"IdleTimeout"`
	// ProxyUser, HeartbeatTimeout and Lakehouse are from %%configure.
	ProxyUser        string        `json:"ProxyUser,omitzero"`
	HeartbeatTimeout time.Duration `json:"HeartbeatTimeout,omitzero"`
	Lakehouse        Lakehouse     `json:"Lakehouse,omitzero"`
	// Conda is the text of Environment's conda file. Only effective settings have it.
	Conda string `json:"-"`
}

// Lakehouse identifies the Fabric lakehouse that relative paths and table names refer to.
type Lakehouse struct {
	Name        string `json:"name,omitzero"`
	ID          string `json:"id,omitzero"`
	WorkspaceID string `json:"workspace_id,omitzero"`
}

// Equal compares all fields. A nil Conf equals an empty one.
func (s Settings) Equal(other Settings) bool {
	isSameConf := maps.Equal(s.Conf, other.Conf)
	s.Conf, other.Conf = nil, nil
	return isSameConf && reflect.DeepEqual(s, other)
}

// Redacted returns a copy with the secrets in Conf masked.
func (s Settings) Redacted() Settings {
	s.Conf = secret.MaskConf(s.Conf)
	return s
}

func (s Settings) clone() Settings {
	s.Conf = maps.Clone(s.Conf)
	return s
}

// NewInstanceTypeError returns the error for Settings.InstanceType or RuntimeVersion on a pool that accepts neither.
func (p *Pool) NewInstanceTypeError() error {
	return fmt.Errorf("--instance-type and --runtime-version are for -c serverless; "+
		"the pool %s has its own machines and Spark", p.Name)
}

// Resolved holds a session's validated settings, with the pool's conf and defaults applied. It is immutable.
type Resolved struct {
	pool                           *Pool
	requested, effective, redacted Settings
	scrubber                       *secret.Scrubber
}

// Resolve validates requested, merges it with the pool's conf, and then calls complete, which may be nil.
// A resource flag takes precedence over the same resource in conf.
func (p *Pool) Resolve(requested Settings, complete func(effective *Settings) error) (Resolved, error) {
	switch {
	case requested.Name != "" && !sessionNamePattern.MatchString(requested.Name):
		return Resolved{}, fmt.Errorf(
			"%q cannot name a session: use up to 63 letters, digits, dots, dashes and underscores", requested.Name)
	case requested.Keep && !p.Capabilities.Persistent:
		return Resolved{}, fmt.Errorf("--keep needs a remote pool: Spark on %s ends with the kernel", p.Name)
	}
	conf, err := p.MergeConf(requested.Conf)
	if err != nil {
		return Resolved{}, err
	}
	for key, value := range requested.Resources.Conf() {
		if _, isSet := conf[key]; isSet {
			conf[key] = value
		}
	}
	resources, err := sparkconf.ParseResources(conf)
	if err != nil {
		return Resolved{}, err
	}
	effective := requested
	effective.Conf, effective.Resources = conf, requested.Resources.Or(resources)
	if p.Capabilities.Persistent && effective.IdleTimeout == 0 {
		effective.IdleTimeout = defaultIdleTimeout
	}
	if complete != nil {
		if err := complete(&effective); err != nil {
			return Resolved{}, err
		}
	}
	redacted := effective
	redacted.Conf, redacted.Conda = p.RedactConf(effective.Conf), ""
	return Resolved{p, requested.clone(), effective, redacted, p.NewScrubber(requested.Conf)}, nil
}

func (r Resolved) Pool() *Pool { return r.pool }

// Requested returns the settings as the user gave them. Conf may contain secrets.
func (r Resolved) Requested() Settings { return r.requested.clone() }

// Effective returns the settings that the session starts with. Conf may contain secrets.
func (r Resolved) Effective() Settings { return r.effective.clone() }

// Redacted returns Effective with secrets masked, for display and for the session record.
func (r Resolved) Redacted() Settings { return r.redacted.clone() }

func (r Resolved) Scrubber() *secret.Scrubber { return r.scrubber }
