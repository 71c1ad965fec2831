// Command prpod keeps a preview Pod running for every open pull request.
package main

import (
	"os"

	"github.com/prpod/prpod/internal/cli"
	"github.com/prpod/prpod/internal/command"
)

func main() { os.Exit(command.Run(cli.New())) }
