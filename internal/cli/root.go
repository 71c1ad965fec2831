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
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/prpod/prpod/internal/cli/install"
	"github.com/prpod/prpod/internal/cli/version"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/run"
)

// installed is the name of an installation's namespace and of its ConfigMap.
const (
	installed       = install.Namespace
	installedConfig = load.ConfigMapPrefix + installed + "/" + installed
)

// globals holds the flags and environment variables that all commands share.
type globals struct {
	config, kubeconfig, context string
	settings                    *env.Settings
	log                         *slog.Logger
}

// New makes the command tree.
func New() *cobra.Command {
	g := &globals{}
	root := &cobra.Command{
		Use:     "prpod",
		Short:   "A preview for every open GitHub pull request",
		Long:    "prpod keeps a preview running for every open GitHub pull request.\nStart with `prpod init`. Then `prpod install` and `prpod setup` are for a team, and `prpod serve` for this machine.",
		Version: version.String(),
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			g.settings, err = env.Read()
			if err != nil {
				return err
			}
			g.log = g.settings.Logger()
			klog.SetSlogLogger(g.log)
			return nil
		},
	}
	root.PersistentFlags().StringVarP(&g.config, "config", "c", "", "the configuration: a file, or configmap:NAMESPACE/NAME (default $PRPOD_CONFIG)")
	root.PersistentFlags().StringVar(&g.kubeconfig, "kubeconfig", "", "the kubeconfig file (default $KUBECONFIG)")
	root.PersistentFlags().StringVar(&g.context, "context", "", "the kubeconfig context")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Set up", g.initCommand(), g.installCommand(), g.setupCommand(), g.uninstallCommand(), g.renderCommand(), g.rbacCommand(), g.configMapCommand())
	group("Operate", g.planCommand(), g.resyncCommand(), g.listCommand(), g.explainCommand(), g.logsCommand(), g.eventsCommand(), g.removeCommand())
	group("Let in", g.shareCommand(), g.tokenCommand(), g.waitCommand())
	group("Check", g.doctorCommand(), g.baselineCommand())
	group("Run",
		g.processCommand("serve", "Run everything in one process, with NATS embedded and a resync timer", load.Keep, (*run.Process).Serve),
		g.processCommand("dispatch", "Deliver stored events to the functions, and watch the previews", load.Follow, (*run.Process).Dispatch),
		g.processCommand("route", "Send browsers to previews", load.Follow, (*run.Process).Route),
		g.processCommand("console", "Sign people in, and show them their previews, behind the router", load.Follow, (*run.Process).Console),
		&cobra.Command{
			Use: "bridge", Short: "Check GitHub's webhooks and store them in NATS", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return (&run.Process{Settings: g.settings, Log: g.log}).Bridge(cmd.Context())
			},
		})
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version and the commit", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "prpod", version.String()) },
	})
	return root
}

// processCommand returns a command that runs one of prpod's long-running processes.
func (g *globals) processCommand(name, short string, mode load.Mode, start func(*run.Process, context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := cluster.Connect(g.kubeconfig, g.context)
			if err != nil {
				return err
			}
			source, err := load.New(g.fileLocation(), target, g.settings.DataDir, mode, g.log)
			if err != nil {
				return err
			}
			g.log.Info("prpod "+name, "version", version.String(), "cluster", target.String(), "config", source.String())
			return start(&run.Process{Settings: g.settings, Log: g.log, Target: target, Source: source}, cmd.Context())
		},
	}
}

// quietLog returns a logger that discards everything unless PRPOD_LOG_LEVEL is set. It is for
// commands whose output already reports what happened.
func (g *globals) quietLog() *slog.Logger {
	if g.settings.LogLevel != "" {
		return g.log
	}
	return slog.New(slog.DiscardHandler)
}

func (g *globals) fileLocation() string { return cmp.Or(g.config, g.settings.Config, load.DefaultFile) }

// session is the cluster and the configuration that an operator's command works on.
type session struct {
	target   *cluster.Target
	source   *load.Source
	snapshot *load.Snapshot
}

// open connects to the cluster and loads the configuration, and prints which of each it chose.
func (g *globals) open(cmd *cobra.Command, mode load.Mode) (*session, error) {
	target, err := cluster.Connect(g.kubeconfig, g.context)
	if err != nil {
		return nil, err
	}
	location, _, err := g.locate(cmd.Context(), target)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Cluster %s, configuration %s\n", target, location)
	return g.load(cmd.Context(), target, location, mode)
}

// readConfig needs no cluster for a file, so that a command can run for a review or in CI.
func (g *globals) readConfig(cmd *cobra.Command) (*load.Snapshot, error) {
	_, statErr := os.Stat(load.DefaultFile)
	if named := cmp.Or(g.config, g.settings.Config); !strings.HasPrefix(named, load.ConfigMapPrefix) && (named != "" || statErr == nil) {
		fmt.Fprintln(cmd.ErrOrStderr(), "Configuration", g.fileLocation())
		cfg, _, err := load.ReadFiles(g.fileLocation())
		return &load.Snapshot{Config: cfg}, err
	}
	s, err := g.open(cmd, load.Strict)
	if err != nil {
		return nil, err
	}
	return s.snapshot, nil
}

// locate returns the location of the configuration. Unless the user named one, it prefers the
// installation's configuration, so that a stray prpod.yaml does not work against the installation.
// hidden is true when the caller may not see whether the installation has a configuration.
func (g *globals) locate(ctx context.Context, target *cluster.Target) (location string, hidden bool, _ error) {
	if g.config == "" && g.settings.Config == "" {
		switch _, err := target.ConfigMaps(installed).Get(ctx, installed, metav1.GetOptions{}); {
		case err == nil:
			return installedConfig, false, nil
		case apierrors.IsForbidden(err):
			hidden = true
		case !apierrors.IsNotFound(err):
			return "", false, cluster.Explain(err)
		}
	}
	return g.fileLocation(), hidden, nil
}

// unconfigured reports whether no configuration was named and the default file does not exist.
func (g *globals) unconfigured(location string) bool {
	_, err := os.Stat(location)
	return errors.Is(err, fs.ErrNotExist) && location == load.DefaultFile && g.config+g.settings.Config == ""
}

func (g *globals) load(ctx context.Context, target *cluster.Target, location string, mode load.Mode) (_ *session, err error) {
	s := &session{target: target}
	s.source, err = load.New(location, target, g.settings.DataDir, mode, g.log)
	if err != nil {
		return nil, err
	}
	s.snapshot, err = s.source.Load(ctx)
	return s, err
}
