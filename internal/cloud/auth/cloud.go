// Package auth obtains credentials and adds them to requests: Azure, AWS, passwords and tokens.
package auth

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"synapsekernel/internal/suggest"
	"synapsekernel/internal/textfile"
)

// Cloud is one of Azure's separate clouds.
type Cloud struct {
	// Name is the Azure CLI's name for it.
	Name      string
	Authority string
	// Management is Azure Resource Manager's URL.
	Management string
	// ML is the audience of Azure ML's tokens.
	ML     string
	Studio string
	// MLDomains are the domains of Azure ML's own services.
	MLDomains []string
	// SynapseDomain and StorageDomain follow a workspace's or an account's name.
	SynapseDomain, StorageDomain string
}

// Clouds lists the Azure clouds, the public one first.
var Clouds = []Cloud{{
	Name: "AzureCloud", Authority: "https://login.microsoftonline.com", Management: "https://management.azure.com",
	ML: "https://ml.azure.com", Studio: "https://ml.azure.com", MLDomains: []string{"azureml.ms", "azureml.net"},
	SynapseDomain: "dev.azuresynapse.net", StorageDomain: "core.windows.net",
}, {
	Name: "AzureUSGovernment", Authority: "https://login.microsoftonline.us",
	ML: "https://ml.azure.us", Studio: "https://ml.azure.us", MLDomains: []string{"ml.azure.us", "azureml.us"},
	SynapseDomain: "dev.azuresynapse.usgovcloudapi.net", StorageDomain: "core.usgovcloudapi.net",
	Management: "https://management.usgovcloudapi.net",
}, {
	Name: "AzureChinaCloud", Authority: "https://login.chinacloudapi.cn",
	ML: "https://ml.azure.cn", Studio: "https://studio.ml.azure.cn", MLDomains: []string{"ml.azure.cn", "azureml.cn"},
	SynapseDomain: "dev.azuresynapse.azure.cn", StorageDomain: "core.chinacloudapi.cn",
	Management: "https://management.chinacloudapi.cn",
}}

// FindCloud returns the cloud with this name. An empty name selects the cloud that Azure's own tools use.
func FindCloud(name string) (Cloud, error) {
	name = cmp.Or(name, os.Getenv("AZUREML_CURRENT_CLOUD"))
	if name == "" {
		authority := strings.TrimRight(os.Getenv("AZURE_AUTHORITY_HOST"), "/")
		for _, cloud := range Clouds {
			if cloud.Authority == authority || cloud.Authority == "https://"+authority {
				return cloud, nil
			}
		}
		name = cmp.Or(readCLICloud(), Clouds[0].Name)
	}
	var names []string
	for _, cloud := range Clouds {
		if strings.EqualFold(cloud.Name, name) {
			return cloud, nil
		}
		names = append(names, cloud.Name)
	}
	return Cloud{}, fmt.Errorf("the Azure cloud %q is not one of %s%s",
		name, strings.Join(names, ", "), suggest.Hint(name, names))
}

var cloudSetting = regexp.MustCompile(`(?m)^\[cloud\]\s+name\s*=\s*(\S+)`)

// readCLICloud returns the cloud that `az cloud set` selected, or "".
func readCLICloud() string {
	home, _ := os.UserHomeDir()
	directory := cmp.Or(os.Getenv("AZURE_CONFIG_DIR"), filepath.Join(home, ".azure"))
	settings, _ := textfile.Read(filepath.Join(directory, "config"))
	if match := cloudSetting.FindSubmatch(settings); match != nil {
		return string(match[1])
	}
	return ""
}

// InDomain reports whether host is a subdomain of domain.
func InDomain(host, domain string) bool {
	return strings.HasSuffix(strings.ToLower(host), "."+domain)
}
