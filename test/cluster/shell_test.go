//go:build cluster

package cluster

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/proc"
)

// shell is a user's terminal, in a folder outside the checkout. Its PATH has only the programs that it is given.
type shell struct {
	*testing.T
	dir, bin  string
	variables []string
}

func newShell(t *testing.T, programs ...string) *shell {
	s := &shell{T: t, dir: t.TempDir(), bin: t.TempDir()}
	s.variables = []string{"PATH=" + s.bin, "GOBIN=" + s.bin, "PRPOD_DATA_DIR=" + t.TempDir(), "SSH_CONNECTION="}
	s.give(programs...)
	return s
}

func (s *shell) give(programs ...string) {
	for _, name := range programs {
		path, err := exec.LookPath(name)
		must(s, err)
		must(s, os.Symlink(path, filepath.Join(s.bin, filepath.Base(name))))
	}
}

func (s *shell) write(name, text string) {
	must(s, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s *shell) read(name string) string {
	data, err := os.ReadFile(filepath.Join(s.dir, name))
	must(s, err)
	return string(data)
}

// typed is a script that has been started on a terminal.
type typed struct {
	*shell
	script   string
	terminal *os.File
	printed  proc.Log
	ended    chan error
}

func (s *shell) begin(script string) *typed {
	cmd := exec.CommandContext(s.Context(), "/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = s.dir, environment(s.variables...)
	terminal, err := pty.Start(cmd)
	must(s, err)
	c := &typed{shell: s, script: script, terminal: terminal, ended: make(chan error, 1)}
	go func() {
		_, _ = io.Copy(&c.printed, terminal) // it fails when the script has ended
		c.ended <- cmd.Wait()
	}()
	s.Cleanup(func() { terminal.Close() })
	return c
}

func (c *typed) answer(question, line string) *typed {
	c.Helper()
	await.NoError(c, func() error {
		if !strings.Contains(c.printed.String(), question) {
			return fmt.Errorf("%s has not asked %q, but printed:\n%s", c.script, question, c.printed.String())
		}
		return nil
	})
	_, err := io.WriteString(c.terminal, line+"\n")
	must(c, err)
	return c
}

func (c *typed) wait() (printed string, _ error) {
	err := <-c.ended
	printed = strings.ReplaceAll(c.printed.String(), "\r", "")
	c.Logf("$ %s\n%s", strings.TrimSpace(c.script), printed)
	return printed, err
}

// end fails the test unless the script succeeds, and prints all the parts.
func (c *typed) end(parts ...string) string {
	c.Helper()
	printed, err := c.wait()
	must(c, err)
	for _, part := range parts {
		if !strings.Contains(printed, part) {
			c.Errorf("it did not print %q", part)
		}
	}
	return printed
}

func (s *shell) run(script string, parts ...string) string {
	s.Helper()
	return s.begin(script).end(parts...)
}

// blocksOf returns the shell blocks of a page of the manual, from a heading on.
func blocksOf(t *testing.T, page, heading string) (blocks []string) {
	text, err := os.ReadFile(filepath.Join(world.root, "docs", page))
	must(t, err)
	_, rest, _ := strings.Cut(string(text), heading+"\n")
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(rest, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// useLocalSource has the go command take prpod from a git repository that holds this checkout, and all else from the
// module cache. It returns a function that runs git there.
func (s *shell) useLocalSource() (git func(args ...string)) {
	repository := s.TempDir()
	git = func(args ...string) {
		_, err := run(nil, "", append([]string{"git", "--git-dir", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		must(s, err)
	}
	git("init", "--bare")
	git("--work-tree", world.root, "add", "--all")
	git("--work-tree", world.root, "commit", "--message", "The checkout")
	cache, err := run(nil, "", "go", "env", "GOMODCACHE")
	must(s, err)
	s.variables = append(s.variables, "GOPROXY=file://"+cache+"/cache/download", "GOPRIVATE=github.com/prpod", "GONOPROXY=github.com/prpod", "GOSUMDB=off", "GOMODCACHE="+s.TempDir(),
		"GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0", // as ko builds, so that the libraries are compiled once
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/prpod/prpod", "GIT_ALLOW_PROTOCOL=file")
	return git
}
