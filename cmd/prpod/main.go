// Command prpod keeps a preview running for every open pull request.
package main

import (
	"os"

	"github.com/prpod/prpod/internal/cli"
	"github.com/prpod/prpod/internal/cli/program"
	"github.com/prpod/prpod/internal/stack/engine"
	"github.com/prpod/prpod/internal/stack/sandbox"
)

func main() {
	sandbox.RunIfChild(engine.Render)
	os.Exit(program.Run(cli.New()))
}
