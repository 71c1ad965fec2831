package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	psa "k8s.io/pod-security-admission/api"

	"github.com/prpod/prpod/internal/cli/baseline"
	"github.com/prpod/prpod/internal/cli/program"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
)

// baselineRun is one run of a baseline command.
type baselineRun struct {
	*globals
	namespace, level, version string
	all, force                bool
	format                    program.Format

	cmd        *cobra.Command
	target     *cluster.Target
	namespaces []corev1.Namespace
}

func (e *globals) baselineCommand() *cobra.Command {
	b := &baselineRun{globals: e}
	root := &cobra.Command{Use: "baseline", Short: "Show, check and change a namespace's Pod Security level", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	add := func(name, short string, run func() error) *cobra.Command {
		cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			b.cmd = cmd
			return run()
		}}
		cmd.Flags().StringVarP(&b.namespace, "namespace", "n", config.DefaultNamespace, "the namespace")
		cmd.Flags().BoolVarP(&b.all, "all-namespaces", "A", false, "every namespace")
		cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
		b.format.AddFlag(cmd)
		root.AddCommand(cmd)
		return cmd
	}
	var reason, until string
	add("status", "Show each mode's level and version, and any exception", b.status)
	check := add("check", "Name every Pod and app that a level would refuse; change nothing", b.check)
	raise := add("raise", "Enforce a level, unless something would break", b.raise)
	for _, cmd := range []*cobra.Command{check, raise} {
		cmd.Flags().StringVar(&b.level, "level", "", "baseline or restricted (default: the next one up)")
		cmd.Flags().StringVar(&b.version, "version", "", "the version of the rules, such as v1.30 (default: the cluster's)")
	}
	raise.Flags().BoolVar(&b.force, "force", false, "raise it even so: Pods that run go on, and cannot be made again")
	except := add("except", "Lower the level until a date", func() error { return b.except(reason, until) })
	except.Flags().StringVar(&b.level, "level", "", "privileged or baseline")
	except.Flags().StringVar(&reason, "reason", "", "why it is needed")
	except.Flags().StringVar(&until, "until", "", "the last day, as 2027-01-31 in UTC, or a time with its zone")
	add("restore", "End the exceptions whose date has passed", b.restore)
	return root
}

func (b *baselineRun) read() (err error) {
	if b.target, err = cluster.Connect(b.kubeconfig, b.context); err != nil {
		return err
	}
	if b.all {
		b.namespace = ""
	} else if b.namespace == "" {
		return errors.New("the namespace is empty: name one with -n, or use -A for all")
	}
	if b.namespaces, err = baseline.Namespaces(b.cmd.Context(), b.target.Core, b.namespace); err == nil {
		fmt.Fprintln(b.cmd.ErrOrStderr(), "Cluster", b.target)
	}
	return err
}

func (b *baselineRun) parseLevel() (psa.Level, error) {
	level := psa.Level(strings.ToLower(b.level))
	if level != "" && !level.Valid() {
		return "", fmt.Errorf("--level %.40q is not known: use privileged, baseline or restricted", b.level)
	}
	return level, nil
}

func (b *baselineRun) status() error {
	if err := b.read(); err != nil {
		return err
	}
	var all []baseline.Status
	for _, namespace := range b.namespaces {
		all = append(all, baseline.StatusOf(&namespace, time.Now()))
	}
	faulty := slices.ContainsFunc(all, func(s baseline.Status) bool { return s.Fault != "" })
	if b.format.JSON() {
		return cmp.Or(program.WriteJSON(b.cmd.OutOrStdout(), all), found(faulty))
	}
	baseline.WriteStatuses(b.cmd.OutOrStdout(), all)
	return found(faulty)
}

// found is the exit code for a command that worked, and came upon something that is wrong.
func found(something bool) error {
	if something {
		return program.Exit(2)
	}
	return nil
}

// checker, when pinning, takes no version that an upgrade of the cluster would give a new meaning.
func (b *baselineRun) checker(pinning bool) (c baseline.Checker, err error) {
	if c.Level, err = b.parseLevel(); err != nil {
		return c, err
	}
	asked := psa.LatestVersion()
	if b.version != "" && b.version != psa.VersionLatest {
		if asked, err = psa.ParseVersion("v" + strings.TrimPrefix(b.version, "v")); err != nil {
			return c, fmt.Errorf("--version %.40q is not a minor version of Kubernetes: write one such as v1.30", b.version)
		}
	}
	if err := b.read(); err != nil {
		return c, err
	}
	c.Core = b.target.Core
	switch c.Version, err = baseline.ServerVersion(b.cmd.Context(), c.Core); {
	case err != nil:
		return c, err
	case asked.Latest():
	case pinning && c.Version.Older(asked):
		return c, fmt.Errorf("the cluster knows the rules up to %s, so %s would change with an upgrade: use %[1]s or an earlier one", c.Version, asked)
	default:
		c.Version = asked
	}

	location, hidden, err := b.locate(b.cmd.Context(), b.target)
	switch {
	case err != nil:
		return c, err
	case hidden && b.unconfigured(location) && !b.force:
		return c, fmt.Errorf("you may not read %s, so its apps cannot be checked: ask for that right, or name a copy with --config", installedConfig)
	case b.unconfigured(location):
		fmt.Fprintln(b.cmd.ErrOrStderr(), "There is no configuration to be had, so no app is checked.")
		return c, nil
	}
	fmt.Fprintln(b.cmd.ErrOrStderr(), "Configuration", location)
	s, err := b.load(b.cmd.Context(), b.target, location, load.Strict)
	if err == nil {
		c.Config = s.snapshot.Config
	}
	return c, err
}

func (b *baselineRun) check() error {
	checker, err := b.checker(false)
	if err != nil {
		return err
	}
	reports, errs, refused := []baseline.Report{}, []error{}, false
	for _, namespace := range b.namespaces {
		report, err := checker.Check(b.cmd.Context(), &namespace)
		if errs = append(errs, err); err != nil {
			continue
		}
		if reports, refused = append(reports, report), refused || len(report.Refused) > 0; !b.format.JSON() {
			report.WriteText(b.cmd.OutOrStdout())
		}
	}
	if b.format.JSON() {
		errs = append(errs, program.WriteJSON(b.cmd.OutOrStdout(), reports))
	}
	return cmp.Or(errors.Join(errs...), found(refused))
}
