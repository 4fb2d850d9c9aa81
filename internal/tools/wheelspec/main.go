// Command wheelspec writes the kernelspecs that a wheel contains: wheelspec DIR SCRIPT.
// SCRIPT is the binary's path relative to the environment's prefix, such as bin/synapse-kernel.
package main

import (
	"log"
	"os"

	"synapsekernel/kernelspec"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: wheelspec DIR SCRIPT")
	}
	// A wheel cannot know where it will be installed. Jupyter and VS Code both substitute
	// {resource_dir}, which is PREFIX/share/jupyter/kernels/NAME, so PATH is not used.
	if _, err := kernelspec.Install(os.Args[1], "{resource_dir}/../../../../"+os.Args[2], ""); err != nil {
		log.Fatal(err)
	}
}
