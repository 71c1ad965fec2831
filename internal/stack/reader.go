package stack

import (
	"errors"
	"maps"
	"slices"
)

// ErrNeeds ends a render that lacks something. [Reader.Needs] says what.
var ErrNeeds = errors.New("the render lacks an input")

// Reader gives a render the contents of a request, and notes what it asks for in vain. A render goes
// on past that as far as it can, so that the caller can fetch much at once.
type Reader struct {
	*Request
	Needs Needs
}

// Read reports false if the request does not yet tell what is at the path.
func (r *Reader) Read(need Need) (_ File, known bool) {
	file, known := r.Files[need.Path]
	if known && need.Whole {
		known = file.Type != Directory && (file.Type != LargeDirectory || need.MostBytes > 0)
	}
	if !known && !slices.Contains(r.Needs.Files, need) {
		r.Needs.Files = append(r.Needs.Files, need)
	}
	return file, known
}

// ReadFile returns a file that must exist.
func (r *Reader) ReadFile(name string) ([]byte, error) {
	switch file, known := r.Read(Need{Path: name}); {
	case !known:
		return nil, ErrNeeds
	case file.Type == Absent:
		return nil, Failf("%s is not in the repository at this commit: add it, or correct its path", name)
	case file.Type != Regular:
		return nil, Failf("%s is a folder: name a file", name)
	default:
		return file.Data, nil
	}
}

// FilesIn lists the paths of the files under a folder that has been read whole, in order.
func (r *Reader) FilesIn(dir string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Files)), func(name string) bool {
		_, inside := Within(dir, name)
		return !inside || r.Files[name].Type != Regular
	})
}
