package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/prpod/prpod/internal/cli/install"
	"github.com/prpod/prpod/internal/cli/rbac"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
)

func (g *globals) rbacCommand() *cobra.Command {
	var installation rbac.Installation
	cmd := &cobra.Command{
		Use: "rbac", Short: "Print the roles and policies that the configuration needs", Args: cobra.NoArgs,
		Example: "  prpod rbac --config prpod.yaml | kubectl apply -f -",
		RunE: func(cmd *cobra.Command, _ []string) error {
			installation.Plural = g.plurals(cmd)
			snapshot, err := g.readConfig(cmd)
			if err != nil {
				return err
			}
			return installation.WriteAll(cmd.OutOrStdout(), snapshot.Config, snapshot.Namespaces())
		},
	}
	cmd.Flags().StringVarP(&installation.Namespace, "namespace", "n", installed, "the namespace that prpod is installed in")
	cmd.Flags().BoolVar(&installation.Standalone, "standalone", false, "for prpod serve, with its one account")
	return cmd
}

// plurals returns a function that asks the cluster for a kind's resource name, once for each kind. It
// guesses the name if no cluster answers.
func (g *globals) plurals(cmd *cobra.Command) func(preview.Kind) string {
	known := map[preview.Kind]string{}
	connect := sync.OnceValues(func() (*cluster.Target, error) { return cluster.Connect(g.kubeconfig, g.context) })
	return func(kind preview.Kind) string {
		if known[kind] == "" {
			known[kind] = plural(cmd, connect, kind)
		}
		return known[kind]
	}
}

func plural(cmd *cobra.Command, connect func() (*cluster.Target, error), kind preview.Kind) string {
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	if target, err := connect(); err == nil {
		if plural, err := target.Plural(ctx, kind); err == nil {
			return plural
		}
	}
	guess := rbac.GuessPlural(kind)
	fmt.Fprintf(cmd.ErrOrStderr(), "No cluster told the resource name of %s, so it is taken to be %s.\n", kind.Kind, guess)
	return guess
}

func (g *globals) configMapCommand() *cobra.Command {
	var namespace string
	cmd := &cobra.Command{
		Use: "configmap", Short: "Check a configuration file, and print it with its podFiles as an installation's ConfigMap", Args: cobra.NoArgs,
		Example: "  prpod configmap | kubectl apply --server-side --force-conflicts -f -",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if strings.HasPrefix(g.fileLocation(), load.ConfigMapPrefix) {
				return errors.New("the configuration is a ConfigMap already: name a file with --config")
			}
			_, object, err := g.readConfigFile(cmd)
			if err != nil {
				return err
			}
			object.Namespace = namespace
			manifest, err := yaml.Marshal(object)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(manifest)
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", installed, "the namespace that prpod is installed in")
	return cmd
}

// readConfigFile returns the configuration, and the ConfigMap that an installation keeps it in. It prints the warnings.
func (g *globals) readConfigFile(cmd *cobra.Command) (*config.Config, *corev1.ConfigMap, error) {
	cfg, files, err := load.ReadFiles(g.fileLocation())
	if err != nil {
		return nil, nil, err
	}
	for _, warning := range cfg.Warnings.Lines() {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
	}
	object := install.ConfigMap(cfg)
	for key, data := range files {
		object.Data[key] = strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	return cfg, object, nil
}
