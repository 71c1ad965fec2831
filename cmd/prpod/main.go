// Command prpod keeps a preview Pod running for every open pull request.
package main

import (
	"os"

	"github.com/prpod/prpod/internal/cli"
	"github.com/prpod/prpod/internal/cli/program"
)

func main() { os.Exit(program.Run(cli.New())) }
