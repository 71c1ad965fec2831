package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/cli/doctor"
	"github.com/prpod/prpod/internal/cli/program"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config/load"
)

func (e *globals) doctorCommand() *cobra.Command {
	var format program.Format
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check an installation, and say how to mend each fault; change nothing", Args: cobra.NoArgs,
		Long: "Check an installation, and say how to mend each fault. It changes nothing.\n\nThe exit code is 2 if there is a fault. What you have no right to check is shown as not checked.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := cluster.Connect(e.kubeconfig, e.context)
			if err != nil {
				return err
			}
			location, hidden, _ := e.locate(cmd.Context(), target) // the first check reports a cluster that does not answer
			if hidden && e.unconfigured(location) {
				location = installedConfig // which then reads as not checked
			}
			src, err := load.New(cmp.Or(location, e.fileLocation()), target, e.settings.DataDir, load.Follow, e.quietLog())
			if err != nil {
				return err
			}
			report := (&doctor.Doctor{Target: target, Settings: e.settings, Source: src, Namespace: installed}).Run(cmd.Context())
			if format.JSON() {
				err = program.WriteJSON(cmd.OutOrStdout(), report)
			} else {
				err = report.WriteText(cmd.OutOrStdout())
			}
			return cmp.Or(err, found(report.Count(doctor.Fault) > 0))
		},
	}
	format.AddFlag(cmd)
	return cmd
}
