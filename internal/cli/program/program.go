// Package program holds what prpod and its kn plugin share: signals, errors, exit codes and output
// formats.
package program

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/report"
	"github.com/prpod/prpod/internal/report/text"
)

// Exit is an error that sets the exit code and prints nothing. It is for a command that has already
// printed its result.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Run runs a command and returns its exit code. The first signal asks the command to finish, and a
// second signal ends the process.
func Run(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
	})
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[Exit](err); ok || err == nil {
		return int(code)
	}
	fmt.Fprintln(root.ErrOrStderr(), "Error:", text.Lines(strings.ReplaceAll(strings.TrimSpace(err.Error()), "\t", "  "), "       "))
	return 1
}

// Format is the value of the -o flag.
type Format string

// AddFlag adds -o to a command.
func (f *Format) AddFlag(cmd *cobra.Command) {
	*f = "text"
	cmd.Flags().VarP(f, "output", "o", "output format: text or json")
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("use text or json")
	}
	*f = Format(value)
	return nil
}

// JSON reports whether JSON was asked for.
func (f *Format) JSON() bool { return *f == "json" }

// WriteSummary prints a resync's or a plan's result.
func (f *Format) WriteSummary(w io.Writer, s report.Summary) error {
	if f.JSON() {
		return WriteJSON(w, s)
	}
	return s.WriteText(w)
}

// WriteJSON prints a value, indented.
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Narrowing holds the flags that limit a resync to one repository or PR.
type Narrowing struct {
	Repository string
	PR         int
}

// AddFlags adds --repository and --pr to a command.
func (n *Narrowing) AddFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&n.Repository, "repository", "", "look only at this repository, as owner/name")
	cmd.Flags().IntVar(&n.PR, "pr", 0, "look only at this PR of --repository")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case cmd.Flags().Changed("pr") && n.PR < 1:
			return fmt.Errorf("--pr is %d: give a PR's number", n.PR)
		case n.Repository == "" && n.PR != 0:
			return errors.New("--pr needs --repository: give that too")
		case n.Repository == "":
			return nil
		}
		name, err := repo.Parse(n.Repository)
		n.Repository = string(name)
		return err
	}
}
