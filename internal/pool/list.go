package pool

import (
	"cmp"
	"errors"

	"synapsekernel/internal/cloud/azureml/locator"
)

// Listing describes one pool. Its JSON form is the output of `synapse-kernel pools --json`.
type Listing struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Location is the result of Pool.Describe.
	Location string `json:"where"`
	// Source is "built in", "config", "attached" or the name of an Import.
	Source  string `json:"source"`
	Default bool   `json:"default"`
	// Problem is the error that prevents the pool's use.
	Problem string `json:"problem,omitempty"`
}

// List describes the pools in Names. It omits a built-in pool that needs a workspace if none is named.
func (c Config) List(workspace locator.Workspace) []Listing {
	var listings []Listing
	for _, name := range c.Names() {
		listing := Listing{Name: name, Source: "built in", Default: name == cmp.Or(c.DefaultPool, LocalName)}
		if c.Has(name) {
			listing.Source = "config"
		} else if importer := c.findType(func(t Type) bool { return t.Import.Name == name }); importer.Name != "" {
			listing.Source, listing.Type = name, importer.Name
		}
		pool, err := c.Find(Selection{name, workspace})
		if err == nil {
			listing.Type = pool.Type
			listing.Location, err = pool.Describe()
		}
		if errors.Is(err, locator.ErrNoWorkspace) && listing.Source == "built in" && !listing.Default {
			continue
		}
		if err != nil {
			listing.Problem = err.Error()
		}
		listings = append(listings, listing)
	}
	return listings
}

// Describe returns the pool's URL or location. It fails if the pool needs a workspace and has none.
func (p *Pool) Describe() (string, error) {
	if !p.Capabilities.WorkspaceJobs {
		return cmp.Or(p.URL, p.Location), nil
	}
	workspace, err := p.Workspace.Locate()
	if err != nil {
		return "", err
	}
	return p.Location + " in the workspace " + workspace.Name, nil
}
