package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/prpod/prpod/internal/cli/rbac"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
)

func (g *globals) rbacCommand() *cobra.Command {
	var installation rbac.Installation
	cmd := &cobra.Command{
		Use: "rbac", Short: "Print the roles and policies that the configuration needs", Args: cobra.NoArgs,
		Example: "  prpod rbac --config prpod.yaml | kubectl apply -f -",
		RunE: func(cmd *cobra.Command, _ []string) error {
			installation.Plural = func(kind preview.Kind) string { return g.plural(cmd, kind) }
			snapshot, err := g.readConfig(cmd)
			if err != nil {
				return err
			}
			roles, err := installation.Roles(snapshot.Config, snapshot.Namespaces())
			if err != nil {
				return err
			}
			if err := installation.WritePolicies(cmd.OutOrStdout(), snapshot.Config); err != nil {
				return err
			}
			if err := installation.WriteNetworkPolicies(cmd.OutOrStdout(), snapshot.Config, snapshot.Namespaces()); err != nil {
				return err
			}
			return installation.Write(cmd.OutOrStdout(), roles)
		},
	}
	cmd.Flags().StringVarP(&installation.Namespace, "namespace", "n", installed, "the namespace that prpod is installed in")
	cmd.Flags().BoolVar(&installation.Standalone, "standalone", false, "for prpod serve, with its one account")
	return cmd
}

// plural asks the cluster for a kind's resource name, and guesses the name if no cluster answers.
func (g *globals) plural(cmd *cobra.Command, kind preview.Kind) string {
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	if target, err := cluster.Connect(g.kubeconfig, g.context); err == nil {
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
			cfg, files, err := load.ReadFiles(g.fileLocation())
			if err != nil {
				return err
			}
			for _, warning := range cfg.Warnings.Lines() {
				fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
			}
			object := corev1.ConfigMap{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
				ObjectMeta: metav1.ObjectMeta{
					Name: installed, Namespace: namespace, Labels: map[string]string{preview.LabelInstance: cfg.Instance},
					// For scripts, which cannot read the configuration itself.
					Annotations: map[string]string{"prpod/host": cfg.URL.Hostname(), "prpod/namespaces": strings.Join(cfg.Namespaces(), " ")},
				},
				Data: map[string]string{},
			}
			if cfg.HasStacks() {
				object.Annotations["prpod/stacks"] = "true"
			}
			if cfg.Sleeps("") {
				object.Annotations["prpod/sleep"] = "true"
			}
			if cfg.Login != nil {
				object.Annotations["prpod/login"] = strings.Join(cfg.Login.Ways(), " ")
			}
			for key, data := range files {
				object.Data[key] = strings.ReplaceAll(string(data), "\r\n", "\n")
			}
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
