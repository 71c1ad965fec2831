package fetch

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"sync"

	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview/repo"
)

// Tree is the files of one commit, or of a checkout.
type Tree interface {
	// Root returns the top folder.
	Root(ctx context.Context) (github.Entry, error)
	List(ctx context.Context, folder github.Entry) ([]github.Entry, error)
	// Read returns a file's content, or a link's target.
	Read(ctx context.Context, file github.Entry) ([]byte, error)
}

// Git reads a repository's objects by their ids.
type Git interface {
	Commit(ctx context.Context, name repo.Name, ref string) (string, error)
	Tree(ctx context.Context, name repo.Name, id string) ([]github.Entry, error)
	Blob(ctx context.Context, name repo.Name, id string) ([]byte, error)
}

// Commit is a [Tree] on GitHub. A git object never changes, so each is downloaded only once.
type Commit struct {
	Git        Git
	Cache      *Cache
	Repository repo.Name
	// SHA is the commit. If it is "", the first use resolves Ref and sets it.
	SHA, Ref string

	resolving sync.Mutex
}

// Root implements [Tree], as do the methods that follow.
func (c *Commit) Root(ctx context.Context) (_ github.Entry, err error) {
	c.resolving.Lock()
	defer c.resolving.Unlock()
	if c.SHA == "" {
		c.SHA, err = c.Git.Commit(ctx, c.Repository, c.Ref)
	}
	return github.Entry{Type: github.Folder, ID: c.SHA}, err
}

// List reads one folder, since the whole tree of a large repository is more than GitHub will send.
func (c *Commit) List(ctx context.Context, folder github.Entry) (entries []github.Entry, _ error) {
	data, err := c.Cache.get(ctx, "tree "+string(c.Repository)+" "+folder.ID, func() ([]byte, error) {
		listed, err := c.Git.Tree(ctx, c.Repository, folder.ID)
		if err != nil {
			return nil, err
		}
		return json.Marshal(listed)
	})
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &entries)
	return entries, err
}

func (c *Commit) Read(ctx context.Context, file github.Entry) ([]byte, error) {
	if file.Size == 0 {
		return nil, nil
	}
	return c.Cache.get(ctx, "blob "+file.ID, func() ([]byte, error) { return c.Git.Blob(ctx, c.Repository, file.ID) })
}

// Checkout is a [Tree] on disk. An entry's id is its path.
type Checkout struct{ Dir *os.Root }

// Root implements [Tree], as do the methods that follow.
func (Checkout) Root(context.Context) (github.Entry, error) {
	return github.Entry{Type: github.Folder, ID: "."}, nil
}

// List leaves out git's own folder, and what git could not hold.
func (c Checkout) List(_ context.Context, folder github.Entry) (entries []github.Entry, _ error) {
	listed, err := fs.ReadDir(c.Dir.FS(), folder.ID)
	if err != nil {
		return nil, err
	}
	types := map[fs.FileMode]github.EntryType{0: github.Regular, fs.ModeDir: github.Folder, fs.ModeSymlink: github.Link}
	for _, item := range listed {
		info, err := item.Info()
		if err != nil {
			return nil, err
		}
		if entryType, ok := types[item.Type()]; ok && item.Name() != ".git" {
			entries = append(entries, github.Entry{Name: item.Name(), Type: entryType, ID: path.Join(folder.ID, item.Name()), Size: info.Size()})
		}
	}
	return entries, nil
}

func (c Checkout) Read(_ context.Context, file github.Entry) ([]byte, error) {
	if file.Type == github.Link {
		target, err := c.Dir.Readlink(file.ID)
		return []byte(target), err
	}
	return c.Dir.ReadFile(file.ID)
}
