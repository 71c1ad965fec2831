// Command pr-opened brings one PR's previews in line with GitHub.
package main

import (
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/run/function"
)

func main() { function.Main(event.Opened) }
