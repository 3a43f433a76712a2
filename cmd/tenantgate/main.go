// Command tenantgate checks manifests, tests Gatekeeper policies, and installs the tenantgate library.
package main

import (
	"os"

	"github.com/tenantgate/tenantgate/internal/cli"
)

func main() { os.Exit(cli.Main()) }
