// Package cli is the prpod command.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/prpod/prpod/internal/cli/version"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/run"
)

// installed is the name of an installation's namespace and of its ConfigMap.
const (
	installed       = "prpod"
	installedConfig = load.ConfigMapPrefix + installed + "/" + installed
)

// globals is the flags and variables that all commands share.
type globals struct {
	config, kubeconfig, context string
	settings                    *env.Settings
	log                         *slog.Logger
}

// New makes the command tree.
func New() *cobra.Command {
	e := &globals{}
	root := &cobra.Command{
		Use:     "prpod",
		Short:   "A preview Pod for every open GitHub pull request",
		Long:    "prpod keeps a preview Pod running for every open GitHub pull request.\nStart with `prpod init`, then `prpod plan` and `prpod serve`.",
		Version: version.String(),
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			if e.settings, err = env.Read(); err != nil {
				return err
			}
			e.log = e.settings.Logger()
			klog.SetSlogLogger(e.log)
			return nil
		},
	}
	root.PersistentFlags().StringVarP(&e.config, "config", "c", "", "the configuration: a file, or configmap:NAMESPACE/NAME (default $PRPOD_CONFIG)")
	root.PersistentFlags().StringVar(&e.kubeconfig, "kubeconfig", "", "the kubeconfig file (default $KUBECONFIG)")
	root.PersistentFlags().StringVar(&e.context, "context", "", "the kubeconfig context")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Set up", e.initCommand(), e.rbacCommand(), e.configMapCommand())
	group("Operate", e.planCommand(), e.resyncCommand(), e.listCommand(), e.explainCommand(), e.eventsCommand(), e.removeCommand())
	group("Check", e.doctorCommand(), e.baselineCommand())
	group("Run",
		e.part("serve", "Run everything in one process, with NATS embedded and a resync timer", load.Keep, (*run.Process).Serve),
		e.part("dispatch", "Deliver stored events to the functions, and watch the previews", load.Follow, (*run.Process).Dispatch),
		e.part("route", "Send browsers to previews", load.Follow, (*run.Process).Route),
		&cobra.Command{
			Use: "bridge", Short: "Check GitHub's webhooks and store them in NATS", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return (&run.Process{Settings: e.settings, Log: e.log}).Bridge(cmd.Context())
			},
		})
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version and the commit", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "prpod", version.String()) },
	})
	return root
}

func (e *globals) part(name, short string, mode load.Mode, start func(*run.Process, context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := cluster.Connect(e.kubeconfig, e.context)
			if err != nil {
				return err
			}
			src, err := load.New(e.fileLocation(), target, e.settings.DataDir, mode, e.log)
			if err != nil {
				return err
			}
			e.log.Info("prpod "+name, "version", version.String(), "cluster", target.String(), "config", src.String())
			return start(&run.Process{Settings: e.settings, Log: e.log, Target: target, Source: src}, cmd.Context())
		},
	}
}

// quietLog is for a command whose output says it all, unless a level was asked for.
func (e *globals) quietLog() *slog.Logger {
	if e.settings.LogLevel != "" {
		return e.log
	}
	return slog.New(slog.DiscardHandler)
}

func (e *globals) fileLocation() string { return cmp.Or(e.config, e.settings.Config, load.DefaultFile) }

// session is what an operator's command works on.
type session struct {
	target   *cluster.Target
	source   *load.Source
	snapshot *load.Snapshot
}

// open says which cluster and configuration it has chosen.
func (e *globals) open(cmd *cobra.Command, mode load.Mode) (*session, error) {
	target, err := cluster.Connect(e.kubeconfig, e.context)
	if err != nil {
		return nil, err
	}
	location, _, err := e.locate(cmd.Context(), target)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Cluster %s, configuration %s\n", target, location)
	return e.load(cmd.Context(), target, location, mode)
}

// locate prefers the installation's configuration, so that a stray prpod.yaml does not fight it.
// hidden is true when the caller may not see whether there is one.
func (e *globals) locate(ctx context.Context, target *cluster.Target) (location string, hidden bool, _ error) {
	if e.config == "" && e.settings.Config == "" {
		switch _, err := target.ConfigMaps(installed).Get(ctx, installed, metav1.GetOptions{}); {
		case err == nil:
			return installedConfig, false, nil
		case apierrors.IsForbidden(err):
			hidden = true
		case !apierrors.IsNotFound(err):
			return "", false, cluster.Explain(err)
		}
	}
	return e.fileLocation(), hidden, nil
}

// unconfigured reports whether nobody named a configuration, and none is at hand.
func (e *globals) unconfigured(location string) bool {
	_, err := os.Stat(location)
	return errors.Is(err, fs.ErrNotExist) && location == load.DefaultFile && e.config+e.settings.Config == ""
}

func (e *globals) load(ctx context.Context, target *cluster.Target, location string, mode load.Mode) (_ *session, err error) {
	s := &session{target: target}
	if s.source, err = load.New(location, target, e.settings.DataDir, mode, e.log); err != nil {
		return nil, err
	}
	s.snapshot, err = s.source.Load(ctx)
	return s, err
}
