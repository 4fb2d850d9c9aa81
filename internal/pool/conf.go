package pool

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"

	"synapsekernel/internal/secret"
)

var (
	// plainValuePattern matches a word, a host name, an absolute path, or a URI with no query.
	plainValuePattern = regexp.MustCompile(
		`^(?:[a-z]+|[a-z\d-]+(?:\.[a-z\d-]+)*\.[a-z]+(?::\d+)?|(?:[a-z\d:]+://|/)[\w./:@-]*)$`)
	// tokenPattern matches part of a generated token, which a URL's path may hold.
	tokenPattern      = regexp.MustCompile(`[[:alnum:]]{25}|[a-z\d][A-Z]|[[:xdigit:]]{12}`)
	secretNamePattern = regexp.MustCompile(`(?i)key|secret|token|pass|pw|cred|auth|sas|hook`)
)

// readConfEnv returns the conf entries whose ConfEnv variables are set.
func (p *Pool) readConfEnv() map[string]string {
	conf := map[string]string{}
	for key, variable := range p.ConfEnv {
		if value, isSet := os.LookupEnv(variable); isSet {
			conf[key] = value
		}
	}
	return conf
}

// ListSecrets returns the ConfEnv values to mask wherever they occur. It omits a plain value unless its key or
// variable is named like a secret, because a log in which a host name or a path is masked is hard to diagnose.
func (p *Pool) ListSecrets() (secrets []string) {
	for key, value := range p.readConfEnv() {
		value = strings.TrimSpace(value)
		isPlain := plainValuePattern.MatchString(value) && !tokenPattern.MatchString(value)
		if !isPlain || secret.IsInEntry(key, value) || secretNamePattern.MatchString(key+" "+p.ConfEnv[key]) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// MergeConf returns the conf to submit: Conf, then ConfEnv, then each layer, key by key.
// It fails if a ConfEnv variable is unset and no layer sets its key. For redaction, use NewScrubber or RedactConf.
func (p *Pool) MergeConf(layers ...map[string]string) (map[string]string, error) {
	overrides := p.readConfEnv()
	for _, layer := range layers {
		maps.Copy(overrides, layer)
	}
	for key, variable := range p.ConfEnv {
		if _, isSet := overrides[key]; !isSet {
			return nil, fmt.Errorf("pool %s takes %s from the environment variable %s, which is not set",
				p.Name, key, variable)
		}
	}
	merged := map[string]string{}
	maps.Copy(merged, p.Conf)
	maps.Copy(merged, overrides)
	return merged, nil
}

// NewScrubber returns a scrubber for the secrets in Conf, ConfEnv and layers.
func (p *Pool) NewScrubber(layers ...map[string]string) *secret.Scrubber {
	confs := append([]map[string]string{p.Conf, p.readConfEnv()}, layers...)
	return secret.NewScrubber(confs...).With(p.ListSecrets()...)
}

// RedactConf returns a copy of conf with secrets masked, and every entry that comes from ConfEnv.
func (p *Pool) RedactConf(conf map[string]string) map[string]string {
	redacted, confEnv, scrubber := secret.MaskConf(conf), p.readConfEnv(), p.NewScrubber()
	for key, value := range redacted {
		redacted[key] = scrubber.Scrub(value)
		if value != "" && conf[key] == confEnv[key] {
			redacted[key] = secret.Mask
		}
	}
	return redacted
}
