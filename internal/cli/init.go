package cli

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"text/template"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview/repo"
)

//go:embed starter.yaml
var starterYAML string

const exampleRepository = "acme/web"

type starter struct {
	Name, Repository, Image string
	Port                    int
}

func (g *globals) initCommand() *cobra.Command {
	var s starter
	var force bool
	cmd := &cobra.Command{
		Use: "init", Short: "Write a configuration to start from", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file := g.fileLocation()
			if strings.HasPrefix(file, load.ConfigMapPrefix) {
				return fmt.Errorf("init writes a file, and %s is none: name one with --config", file)
			}
			data, err := s.fill(cmd.Context())
			if err != nil {
				return err
			}
			if _, err := os.Lstat(file); !force && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s exists already: edit it, or add --force to replace it", file)
			}
			if err := os.WriteFile(file, data, 0o644); err != nil { //nolint:gosec // it holds no secret
				return err
			}
			check := "the image and the port"
			if s.Repository == exampleRepository {
				check = "the repository, " + check
			}
			fmt.Fprintf(cmd.OutOrStdout(), `Wrote %[1]s for %[2]s. Next:

  1. Check %[3]s in %[1]s.
  2. kubectl create -f deploy/previews.yaml   # from prpod's clone: the namespace %[4]s
  3. export PRPOD_GITHUB_TOKEN=...            # it needs "Pull requests: read"
  4. prpod plan                               # shows what would be made
  5. prpod serve                              # makes it; the links are at http://localhost:8082
`, file, s.Repository, check, config.DefaultNamespace)
			return nil
		},
	}
	cmd.Flags().StringVar(&s.Repository, "repository", "", "the GitHub repository (default: this folder's origin)")
	cmd.Flags().StringVar(&s.Name, "name", "", "the app's name (default: the repository's)")
	cmd.Flags().StringVar(&s.Image, "image", "", "the image (default: ghcr.io/OWNER/NAME:{{ .head_sha }})")
	cmd.Flags().IntVar(&s.Port, "port", 8080, "the port that the app listens on")
	cmd.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return cmd
}

var (
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
	usableName = regexp.MustCompile(`[a-z]([a-z0-9-]{0,30}[a-z0-9])?`)
)

func (s *starter) fill(ctx context.Context) ([]byte, error) {
	name, err := repo.Parse(cmp.Or(s.Repository, origin(ctx), exampleRepository))
	if err != nil {
		return nil, err
	}
	if s.Port < 1 || s.Port > 65535 {
		return nil, fmt.Errorf("--port is %d: use 1 to 65535", s.Port)
	}
	_, short := name.Split()
	s.Repository = string(name)
	s.Name = cmp.Or(s.Name, usableName.FindString(notInName.ReplaceAllString(short, "-")), "web")
	s.Image = cmp.Or(s.Image, "ghcr.io/"+s.Repository+":{{ .head_sha }}")

	var data bytes.Buffer
	if err := template.Must(template.New("").Delims("<%", "%>").Parse(starterYAML)).Execute(&data, s); err != nil {
		return nil, err
	}
	noFiles := func(name string) (string, []byte, error) { return name, nil, fs.ErrNotExist }
	if _, err := config.Parse("the new file", data.Bytes(), noFiles); err != nil {
		return nil, fmt.Errorf("these flags give no valid configuration, so nothing was written: %w", err)
	}
	return data.Bytes(), nil
}

// origin returns the repository that this folder is a clone of, or "" if its origin does not look
// like a GitHub repository.
func origin(ctx context.Context) string {
	address, err := exec.CommandContext(ctx, "git", "remote", "get-url", "origin").Output()
	if err != nil || !bytes.Contains(address, []byte(":")) {
		return ""
	}
	name, _ := repo.Parse(string(address))
	return string(name)
}
