// Command resync compares all PRs with all previews, and repairs every difference.
package main

import (
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/run/function"
)

func main() { function.Main(event.Resync) }
