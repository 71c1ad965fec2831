// Command pr-closed removes one PR's previews once GitHub confirms that it is closed.
package main

import (
	"github.com/prpod/prpod/internal/function"
	"github.com/prpod/prpod/internal/hint"
)

func main() { function.Main(hint.Closed) }
