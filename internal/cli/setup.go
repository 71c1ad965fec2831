package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/cli/doctor"
	"github.com/prpod/prpod/internal/cli/setup"
	"github.com/prpod/prpod/internal/cluster"
)

func (g *globals) setupCommand() *cobra.Command {
	var s setup.Setup
	cmd := &cobra.Command{
		Use: "setup", Short: "Create the installation's GitHub App, and start the parts that need it", Args: cobra.NoArgs,
		Long: "Create the installation's GitHub App, and start the parts that need it.\n\n" +
			"For Enterprise Server or GHE.com, set PRPOD_GITHUB_URL. A second run goes on where the first stopped.",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if s.Timeout <= 0 {
				return fmt.Errorf("--timeout is %s: give a time such as 10m", s.Timeout)
			}
			s.Target, err = cluster.Connect(g.kubeconfig, g.context)
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("no-browser") {
				s.NoBrowser = os.Getenv("SSH_CONNECTION") != ""
			}
			s.GitHubURL, s.DataDir, s.In, s.Out = g.settings.GitHubURL, g.settings.DataDir, cmd.InOrStdin(), cmd.OutOrStdout()
			fmt.Fprintln(cmd.ErrOrStderr(), "Cluster", s.Target)
			if err := s.Run(cmd.Context()); err != nil {
				return err
			}
			resyncInstallation(cmd, s.Target)
			next := "Open a PR, and it gets a comment with its link."
			if g.checkInstallation(cmd, s.Target).Count(doctor.Fault) > 0 {
				next = "Fix the faults above, and run `prpod doctor` again."
			}
			fmt.Fprintln(s.Out, "\nprpod is set up.", next)
			return nil
		},
	}
	cmd.Flags().StringVar(&s.Organization, "organization", "", "the organization to offer as the App's owner (default: the owner of the first app's repository)")
	cmd.Flags().BoolVar(&s.NoBrowser, "no-browser", false, "print what to open on another machine (default: true over SSH)")
	cmd.Flags().BoolVar(&s.Replace, "replace", false, "make an App even if the installation has a credential")
	cmd.Flags().StringVar(&s.From, "from", "", "store the credentials that an earlier run could only save to this file")
	cmd.Flags().DurationVar(&s.Timeout, "timeout", 10*time.Minute, "how long to wait for each part, for the App's installation, and for a delivery")
	cmd.MarkFlagsMutuallyExclusive("replace", "from")
	return cmd
}
