package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/cli/doctor"
	"github.com/prpod/prpod/internal/cli/program"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config/load"
)

func (g *globals) doctorCommand() *cobra.Command {
	var format program.Format
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check an installation, and say how to fix each fault; change nothing", Args: cobra.NoArgs,
		Long: "Check an installation, and say how to fix each fault. It changes nothing.\n\nThe exit code is 2 if there is a fault. What you have no right to check is shown as not checked.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := cluster.Connect(g.kubeconfig, g.context)
			if err != nil {
				return err
			}
			location, hidden, _ := g.locate(cmd.Context(), target) // the first check reports a cluster that does not answer
			if hidden && g.unconfigured(location) {
				location = installedConfig // the report then shows the configuration as not checked
			}
			source, err := load.New(cmp.Or(location, g.fileLocation()), target, g.settings.DataDir, load.Follow, g.quietLog())
			if err != nil {
				return err
			}
			report := (&doctor.Doctor{Target: target, Settings: g.settings, Source: source, Namespace: installed}).Run(cmd.Context())
			if format.JSON() {
				err = program.WriteJSON(cmd.OutOrStdout(), report)
			} else {
				err = report.WriteText(cmd.OutOrStdout())
			}
			return cmp.Or(err, exitIfFound(report.Count(doctor.Fault) > 0))
		},
	}
	format.AddFlag(cmd)
	return cmd
}
