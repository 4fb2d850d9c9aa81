package workspace

import (
	"net/http"

	"synapsekernel/internal/testing/fake/storage"
	"synapsekernel/internal/testing/fake/web"
)

// The Synapse Spark pool, and the alias under which it is attached.
const (
	SynapseWorkspace = "warehouse"
	Pool             = "sparkpool"
	Alias            = "attached"
	PoolID           = groupID + "/providers/Microsoft.Synapse/workspaces/" + SynapseWorkspace + "/bigDataPools/" + Pool
)

func (ws *Workspace) addDefaultResources() {
	cloud := ws.env.Authority.Cloud
	ws.Put("/", web.Object{
		"provisioningState": "Succeeded",
		"discoveryUrl":      "https://" + ws.API + "/discovery",
		"workspaceId":       "7e57e57e-0000-4000-8000-000000000005",
		"storageAccount":    groupID + "/providers/Microsoft.Storage/storageAccounts/" + storage.WorkspaceAccount,
	})

	for name, kind := range map[string]string{
		Alias: "SynapseSpark", "cpu-cluster": "AmlCompute", "second-pool": "SynapseSpark",
	} {
		compute := web.Object{
			"computeType":       kind,
			"provisioningState": "Succeeded",
			"isAttachedCompute": kind == "SynapseSpark",
		}
		if kind == "SynapseSpark" {
			compute["resourceId"] = PoolID
			compute["properties"] = web.Object{
				"workspaceName": SynapseWorkspace,
				"poolName":      Pool,
				"sparkVersion":  "3.5",
			}
		} else {
			compute["properties"] = web.Object{
				"vmSize":        "STANDARD_DS3_V2",
				"scaleSettings": web.Object{"maxNodeCount": 4},
			}
		}
		ws.Put("/computes/"+name, compute)
	}

	const image = "mcr.microsoft.com/azureml/openmpi4.1.0-ubuntu22.04"
	ws.Put("/environments/myenv/versions/1",
		web.Object{"image": image, "condaFile": "name: myenv\ndependencies:\n- numpy==1.17.0\n"})
	ws.Put("/environments/myenv/versions/2",
		web.Object{"image": image, "condaFile": "name: myenv\ndependencies:\n- numpy==1.26.4\n"})
	ws.Put("/environments/image-only/versions/1", web.Object{"image": image})

	for name, store := range map[string]web.Object{
		"workspaceblobstore": {
			"datastoreType": "AzureBlob", "accountName": storage.WorkspaceAccount,
			"containerName": "default", "isDefault": true,
		},
		"demo": {
			"datastoreType": "AzureBlob", "accountName": storage.DataAccount,
			"containerName": "demo",
		},
		"lake": {"datastoreType": "AzureDataLakeGen2", "accountName": "lake", "filesystem": "raw"},
		"workspacefilestore": {
			"datastoreType": "AzureFile", "accountName": storage.WorkspaceAccount,
			"fileShareName": "code",
		},
	} {
		store["endpoint"], store["protocol"], store["credentials"] = cloud.Storage, "https", web.Object{
			"credentialsType": "None",
		}
		ws.Put("/datastores/"+name, store)
	}

	const paths = "azureml://subscriptions/" + Subscription + "/resourcegroups/" + ResourceGroup +
		"/workspaces/" + Name + "/datastores/workspaceblobstore/paths"
	ws.Put(
		"/data/titanic/versions/1",
		web.Object{
			"dataType": "uri_file",
			"dataUri":  "https://" + storage.DataAccount + ".blob." + cloud.Storage + "/demo/Titanic.csv",
		},
	)
	ws.Put("/data/titanic/versions/2", web.Object{"dataType": "uri_file", "dataUri": paths + "/data/titanic.csv"})
}

// DescribePool returns the Spark pool resource, which ARM and the Synapse host both serve.
func (ws *Workspace) DescribePool() web.Object {
	return web.Object{
		"id":       PoolID,
		"name":     Pool,
		"type":     "Microsoft.Synapse/workspaces/bigDataPools",
		"location": ws.env.Authority.Cloud.Location,
		"properties": web.Object{
			"sparkVersion": "3.5", "nodeSize": "Medium", "nodeSizeFamily": "MemoryOptimized", "nodeCount": 10,
			"provisioningState": "Succeeded", "sessionLevelPackagesEnabled": ws.env.Settings.Get().SessionPackages,
		},
	}
}

// servePool serves the pool resource read-only.
func (ws *Workspace) servePool(w http.ResponseWriter, r *http.Request) {
	switch version := r.URL.Query().Get("api-version"); {
	case version != "2021-06-01" && version != "2021-06-01-preview":
		WriteError(w, http.StatusBadRequest, "NoRegisteredProviderFound",
			"No registered resource provider found for API version '%s'.", version)
	case r.Method != http.MethodGet:
		WriteError(w, http.StatusForbidden, "AuthorizationFailed",
			"The client may not perform 'Microsoft.Synapse/workspaces/bigDataPools/write'.")
	default:
		web.WriteJSON(w, http.StatusOK, ws.DescribePool())
	}
}
