package azureml

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"

	"synapsekernel/internal/rest"
	"synapsekernel/internal/suggest"
)

// AttachedPool is a Synapse Spark pool, as attached to the workspace.
type AttachedPool struct {
	Alias            string
	ResourceID       string
	SynapseWorkspace string
	Pool             string
}

type compute struct{ ComputeType, ResourceID string }

var synapsePoolIDPattern = regexp.MustCompile(`(?i)^/subscriptions/[^/]+/resourceGroups/[^/]+` +
	`/providers/Microsoft\.Synapse/workspaces/([a-z0-9-]+)/bigDataPools/([a-z0-9_-]+)/?$`)

func parseAttachedPool(found resource[compute]) (AttachedPool, bool) {
	match := synapsePoolIDPattern.FindStringSubmatch(found.Properties.ResourceID)
	if match == nil || found.Properties.ComputeType != "SynapseSpark" {
		return AttachedPool{}, false
	}
	return AttachedPool{found.Name, found.Properties.ResourceID, match[1], match[2]}, true
}

func (c *Client) ListAttachedPools(ctx context.Context) ([]AttachedPool, error) {
	computes, err := listPages[resource[compute]](ctx, c.arm, c.formatURL(previewAPI, "computes"), 0)
	var pools []AttachedPool
	for _, found := range computes {
		if pool, ok := parseAttachedPool(found); ok {
			pools = append(pools, pool)
		}
	}
	return pools, err
}

// GetAttachedPool finds a pool by its alias. If there is none, the nearest of the aliases and
// otherNames is suggested.
func (c *Client) GetAttachedPool(ctx context.Context, alias string, otherNames ...string) (AttachedPool, error) {
	found, err := c.get[compute](ctx, previewAPI, "computes", alias)
	if isNotFound(err) {
		pools, err := c.ListAttachedPools(ctx)
		if err != nil {
			return AttachedPool{}, err
		}
		var aliases []string
		for _, pool := range pools {
			aliases = append(aliases, pool.Alias)
		}
		hint := "It has none; attach one under Compute > Attached computes in Azure ML studio"
		if len(aliases) > 0 {
			hint = "It has: " + strings.Join(aliases, ", ")
		}
		return AttachedPool{}, fmt.Errorf("no Spark pool is attached to the workspace %s as %q%s\n%s",
			c.Workspace.Name, alias, suggest.Hint(alias, append(aliases, otherNames...)), hint)
	}
	if err != nil {
		return AttachedPool{}, err
	}
	pool, ok := parseAttachedPool(found)
	if !ok {
		return pool, fmt.Errorf("the compute %q is of type %s, not an attached Synapse Spark pool",
			alias, found.Properties.ComputeType)
	}
	return pool, nil
}

// ForbidsSessionPackages reports whether a pool is known to ignore a session's own packages.
// A user may have permission to use a pool but not to read its settings.
func (c *Client) ForbidsSessionPackages(ctx context.Context, pool AttachedPool) bool {
	return ForbidsSessionPackages(ctx, c.arm, c.Cloud.Management+pool.ResourceID+"?api-version=2021-06-01")
}

// ForbidsSessionPackages reads the pool resource at poolURL, on Resource Manager or on Synapse's own host.
func ForbidsSessionPackages(ctx context.Context, service *rest.Client, poolURL string) bool {
	var pool resource[struct{ SessionLevelPackagesEnabled *bool }]
	if err := service.Get(ctx, poolURL, &pool); err != nil {
		slog.DebugContext(ctx, "cannot read whether the pool allows session packages", "error", err)
		return false
	}
	isEnabled := pool.Properties.SessionLevelPackagesEnabled
	return isEnabled != nil && !*isEnabled
}

// isNotFound reports whether the workspace exists and the requested resource does not.
func isNotFound(err error) bool {
	httpErr, ok := errors.AsType[*rest.Error](err)
	return ok && httpErr.Status == http.StatusNotFound && !isWorkspaceNotFound(httpErr)
}
