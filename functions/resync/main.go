// Command resync compares all PRs with all previews, and repairs every difference.
package main

import (
	"github.com/prpod/prpod/internal/function"
	"github.com/prpod/prpod/internal/hint"
)

func main() { function.Main(hint.Resync) }
