// Package samples has a small shop as a chart, a kustomization and a Compose file, for the tests and the demo.
package samples

import (
	"embed"
	"io/fs"

	"github.com/prpod/prpod/test/fakegithub"
)

//go:embed all:shop
var embedded embed.FS

// Shop returns the files of the shop's repository. Its images are named shop and postgres.
func Shop() fakegithub.Files {
	files := fakegithub.Files{}
	shop, _ := fs.Sub(embedded, "shop") // the folder is compiled in
	_ = fs.WalkDir(shop, ".", func(path string, _ fs.DirEntry, _ error) error {
		if data, err := fs.ReadFile(shop, path); err == nil {
			files[path] = string(data)
		}
		return nil
	})
	return files
}
