// Command pr-closed removes one PR's previews once GitHub confirms that it is closed.
package main

import (
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/run/function"
)

func main() { function.Main(event.Closed) }
