package pool

import (
	"cmp"
	"fmt"

	"synapsekernel/internal/cloud/azureml/locator"
)

// Ref identifies a pool from any process and working directory. It holds no secret.
// The JSON keys are part of the session and job record formats.
type Ref struct {
	Name      string            `json:"name"`
	Type      string            `json:"type"`
	URL       string            `json:"url,omitempty"`
	Compute   string            `json:"compute,omitempty"`
	Workspace locator.Workspace `json:"workspace,omitzero"`
	Cloud     string            `json:"cloud,omitempty"`
	Tenant    string            `json:"tenant,omitempty"`
}

// Ref returns the reference to store with a session or job on this pool.
func (p *Pool) Ref() Ref {
	ref := Ref{Name: p.Name, Type: p.Type, URL: p.URL, Compute: p.Compute}
	if p.Workspace.Name != "" {
		ref.Workspace, ref.Cloud, ref.Tenant = p.Workspace, p.Cloud, p.Tenant
	}
	return ref
}

// Reopen returns the pool that ref was made from. If the entry now names a different server, Reopen still returns
// the original one, because a session's or job's ID is valid only there.
func (c Config) Reopen(ref Ref) (*Pool, error) {
	pool, err := c.Find(Selection{ref.Name, ref.Workspace})
	if err != nil || pool.Type != ref.Type || pool.URL != ref.URL || pool.Compute != ref.Compute {
		switch builtIn := c.findType(func(t Type) bool { return t.Name == ref.Type }).BuiltIn; {
		case builtIn == ServerlessName:
			pool, err = c.ForWorkspace(ref.Compute, ref.Workspace), nil
		case builtIn != "" || ref.URL != "":
			pool, err = c.Find(Selection{cmp.Or(ref.URL, builtIn), ref.Workspace})
		default:
			err = fmt.Errorf("%s no longer has the %s pool %q", c.Path, ref.Type, ref.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	pool.Cloud, pool.Tenant = cmp.Or(ref.Cloud, pool.Cloud), cmp.Or(pool.Tenant, ref.Tenant)
	return pool, nil
}
