package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/cli/install"
	"github.com/prpod/prpod/internal/cluster"
)

func (g *globals) uninstallCommand() *cobra.Command {
	var instance string
	var yes, keepComments bool
	cmd := &cobra.Command{
		Use: "uninstall", Short: "Remove prpod from the cluster, with all previews and their data", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			target, err := cluster.Connect(g.kubeconfig, g.context)
			if err != nil {
				return err
			}
			removal, err := install.PrepareRemoval(cmd.Context(), target, instance)
			if err != nil {
				return err
			}
			if removal.IsEmpty() {
				fmt.Fprintf(out, "prpod is not installed in %s.\n", target)
				return nil
			}
			removal.Describe(out)
			if !yes {
				if err := confirm(cmd, "Delete all of that?", "deleted"); err != nil {
					return err
				}
			}
			if err := removal.Apply(cmd.Context(), out, !keepComments); err != nil {
				return err
			}
			fmt.Fprintln(out, "prpod and its previews are removed. Delete its App or its webhook on GitHub too, and the DNS record.")
			return nil
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&keepComments, "keep-comments", false, "leave the PRs' comments and Deployments as they are")
	cmd.Flags().StringVar(&instance, "instance", "", "the configuration's instance, if the configuration has been deleted")
	return cmd
}
