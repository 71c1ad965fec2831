// Command kn-service-invoke is a kn plugin. With it on PATH, `kn service invoke resync` runs
// prpod's resync in the cluster and prints the summary.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/cli/program"
	"github.com/prpod/prpod/internal/cli/remote"
	"github.com/prpod/prpod/internal/cli/version"
	"github.com/prpod/prpod/internal/cluster"
)

type options struct {
	program.Narrowing
	namespace, kubeconfig, context string
	timeout                        int
	format                         program.Format
}

func main() {
	var o options
	cmd := &cobra.Command{
		Use:         "kn-service-invoke NAME",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kn service invoke"},
		Short:       "Run prpod's resync service and print its summary",
		Long: `Run prpod's resync service and print its summary.

The service is cluster-local and may be scaled to zero, so the call is made from prpod's
dispatch Pod. You need the rights to list Pods and to create pods/portforward in the namespace.

The exit code is 1 if something could not be read or written, and 2 if a preview is failing.`,
		Example: `
  # Resync everything
  kn service invoke resync -n prpod

  # Resync one pull request, and print JSON
  kn service invoke resync -n prpod --repository acme/web --pr 12 -o json`,
		Version: version.String(),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("'service invoke' requires the service name given as single argument: kn service invoke resync")
			} else if args[0] != "resync" {
				return fmt.Errorf("this plugin invokes only prpod's resync, not %q: for one PR, use `kn service invoke resync --repository OWNER/NAME --pr NUMBER`", args[0])
			}
			return nil
		},
		RunE: o.run,
	}
	o.AddFlags(cmd)
	o.format.AddFlag(cmd)
	cmd.Flags().StringVarP(&o.namespace, "namespace", "n", "", "specify the namespace to operate in (default: the context's)")
	cmd.Flags().StringVar(&o.kubeconfig, "kubeconfig", "", "kubectl configuration file (default: ~/.kube/config)")
	cmd.Flags().StringVar(&o.context, "context", "", "name of the kubeconfig context to use")
	cmd.Flags().IntVar(&o.timeout, "wait-timeout", 600, "seconds to wait before giving up")
	os.Exit(program.Run(cmd))
}

func (o *options) run(cmd *cobra.Command, _ []string) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Duration(o.timeout)*time.Second)
	defer cancel()
	target, err := cluster.Connect(o.kubeconfig, o.context)
	if err != nil {
		return err
	}
	admin, err := remote.InCluster(ctx, target, cmp.Or(o.namespace, target.Namespace))
	if errors.Is(err, remote.ErrNotInstalled) {
		return fmt.Errorf("%w: name its namespace with -n, and check that its dispatch Pod runs", err)
	} else if err != nil {
		return err
	}
	result, err := admin.Resync(ctx, o.Repository, o.PR)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer in %d s, though the resync may still be running: raise --wait-timeout", o.timeout)
	} else if err != nil {
		return err
	}
	return cmp.Or(o.format.WriteSummary(cmd.OutOrStdout(), result), error(program.Exit(result.ExitCode())))
}
