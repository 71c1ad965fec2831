package stack

import (
	"bytes"
	"fmt"
	"path"
	"strings"
)

// Join resolves a path that a file in the folder dir gives. It reports false for one that is absolute
// or leaves the repository. The root is ".".
func Join(dir, name string) (joined string, inside bool) {
	joined = path.Join(dir, name)
	return joined, !path.IsAbs(name) && joined != ".." && !strings.HasPrefix(joined, "../")
}

// Within returns a path from a folder, if the path is in that folder.
func Within(dir, name string) (relative string, ok bool) {
	if dir == "." {
		return name, name != "."
	}
	return strings.CutPrefix(name, dir+"/")
}

// Place names a file, with the line on which a text first stands in it, as in "compose.yaml:12".
func Place(name string, data []byte, text string) string {
	before, _, found := bytes.Cut(data, []byte(text))
	if !found {
		return name
	}
	return fmt.Sprintf("%s:%d", name, 1+bytes.Count(before, []byte("\n")))
}
