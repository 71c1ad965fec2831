// Command render turns a stack's files into objects for the other functions. It has no credential,
// and is installed only where an app has a stack.
package main

import (
	"github.com/prpod/prpod/internal/run/function"
	"github.com/prpod/prpod/internal/stack/engine"
	"github.com/prpod/prpod/internal/stack/sandbox"
)

func main() {
	sandbox.RunIfChild(engine.Render)
	function.MainOf("render", sandbox.New(1).Handler())
}
