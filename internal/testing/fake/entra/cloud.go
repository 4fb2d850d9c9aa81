package entra

// Cloud holds the host names that differ between Azure's clouds.
type Cloud struct {
	Authority, ARM, Synapse, Storage, Location string
	// ManagementCore is ARM's second audience, which the Azure SDKs request.
	ManagementCore string
	// ML is the domain of Azure ML's regional hosts.
	ML string
}

// Clouds maps each value of --cloud to its hosts.
var Clouds = map[string]Cloud{
	"public": {
		Authority:      "login.microsoftonline.com",
		ARM:            "management.azure.com",
		ManagementCore: "management.core.windows.net",
		Synapse:        "dev.azuresynapse.net",
		Storage:        "core.windows.net",
		Location:       "eastus",
		ML:             "api.azureml.ms",
	},
	"usgov": {
		Authority:      "login.microsoftonline.us",
		ARM:            "management.usgovcloudapi.net",
		ManagementCore: "management.core.usgovcloudapi.net",
		Synapse:        "dev.azuresynapse.usgovcloudapi.net",
		Storage:        "core.usgovcloudapi.net",
		Location:       "usgovvirginia",
		ML:             "api.ml.azure.us",
	},
	"china": {
		Authority:      "login.chinacloudapi.cn",
		ARM:            "management.chinacloudapi.cn",
		ManagementCore: "management.core.chinacloudapi.cn",
		Synapse:        "dev.azuresynapse.azure.cn",
		Storage:        "core.chinacloudapi.cn",
		Location:       "chinaeast2",
		ML:             "api.ml.azure.cn",
	},
}
