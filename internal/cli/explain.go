package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/cli/explain"
	"github.com/prpod/prpod/internal/cli/program"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
)

func (g *globals) explainCommand() *cobra.Command {
	var format program.Format
	cmd := &cobra.Command{
		Use: "explain APP PR", Short: "Say why a PR has the preview that it has, or none; change nothing", Args: cobra.ExactArgs(2),
		Example: "  prpod explain web 12",
		RunE: func(cmd *cobra.Command, args []string) error {
			number, err := prNumber(cmd, args)
			if err != nil {
				return err
			}
			s, err := g.open(cmd, load.Follow)
			if err != nil {
				return err
			}
			app, err := appNamed(s.snapshot.Config, args[0])
			if err != nil {
				return err
			}
			reconciler, done, err := g.reconciler(cmd, s)
			if err != nil {
				return err
			}
			defer done()
			rehearsed, err := reconciler.Rehearse(cmd.Context(), app, number)
			switch {
			case err != nil:
				return err
			case rehearsed.Pull == nil && rehearsed.Record == nil:
				return rehearsed.Problem
			}
			explanation := explain.Of(app, number, rehearsed)
			if format.JSON() {
				return cmp.Or(program.WriteJSON(cmd.OutOrStdout(), explanation), rehearsed.Problem)
			}
			return cmp.Or(explanation.WriteText(cmd.OutOrStdout()), rehearsed.Problem)
		},
	}
	format.AddFlag(cmd)
	return cmd
}

func appNamed(cfg *config.Config, name string) (*config.App, error) {
	var names []string
	for _, app := range cfg.Apps {
		if app.Name == name {
			return app, nil
		}
		names = append(names, app.Name)
	}
	return nil, fmt.Errorf("the configuration has no app %.60q: name one of %s", name, strings.Join(names, ", "))
}

// prNumber reads the second argument, as 12 or #12.
func prNumber(cmd *cobra.Command, args []string) (int, error) {
	number, err := strconv.ParseInt(strings.TrimPrefix(args[1], "#"), 10, 32)
	if err != nil || number < 1 {
		return 0, fmt.Errorf("%.40q is not a PR number: write `%s %.60s 12`", args[1], cmd.CommandPath(), args[0])
	}
	return int(number), nil
}
