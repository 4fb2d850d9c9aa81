package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/pool/provider"
	"synapsekernel/internal/pool/provider/apachelivy"
	"synapsekernel/internal/pool/provider/azuremlpool"
	"synapsekernel/internal/pool/provider/emr"
	"synapsekernel/internal/pool/provider/fabric"
	"synapsekernel/internal/pool/provider/local"
	"synapsekernel/internal/pool/provider/sagemaker"
	"synapsekernel/internal/pool/provider/synapse"
)

// providers is the table of pool types.
var providers = provider.Table{
	local.Type,
	azuremlpool.Type,
	apachelivy.Type,
	synapse.Type,
	fabric.Type,
	emr.Type,
	sagemaker.Type,
}

// addPoolFlags defines -c, its alias --pool, and the workspace flags.
func addPoolFlags(command *cobra.Command, selection *pool.Selection) {
	flags := command.Flags()
	flags.StringVarP(&selection.Name, "compute-target", "c", "",
		"the `POOL`: local, serverless, a name from the config file, a Livy URL or an attached pool")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "pool" {
			return "compute-target"
		}
		return pflag.NormalizedName(name)
	})
	selection.Workspace.AddFlags(flags)
}
