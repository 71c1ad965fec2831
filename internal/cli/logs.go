package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/cli/logs"
	"github.com/prpod/prpod/internal/config/load"
)

func (g *globals) logsCommand() *cobra.Command {
	var options logs.Options
	cmd := &cobra.Command{
		Use: "logs APP PR", Short: "Print the logs of all of a preview's containers", Args: cobra.ExactArgs(2),
		Example: "  prpod logs web 12 --follow\n  prpod logs web 12 --previous",
		RunE: func(cmd *cobra.Command, args []string) error {
			number, err := prNumber(cmd, args)
			if err != nil {
				return err
			}
			if options.Follow && options.Previous {
				return errors.New("a previous run has ended, so it cannot be followed: leave out --follow or --previous")
			}
			s, err := g.open(cmd, load.Follow)
			if err != nil {
				return err
			}
			app, err := appNamed(s.snapshot.Config, args[0])
			if err != nil {
				return err
			}
			options.Out, options.Notes = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return logs.Print(cmd.Context(), s.target, app.Ref(number), options)
		},
	}
	cmd.Flags().BoolVarP(&options.Follow, "follow", "f", false, "keep printing, also for the containers that start later")
	cmd.Flags().BoolVarP(&options.Previous, "previous", "p", false, "print the run before each container's last restart")
	return cmd
}
