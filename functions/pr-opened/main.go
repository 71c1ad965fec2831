// Command pr-opened brings one PR's previews in line with GitHub.
package main

import (
	"github.com/prpod/prpod/internal/function"
	"github.com/prpod/prpod/internal/hint"
)

func main() { function.Main(hint.Opened) }
