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

// baselineRun holds the flags and state of one run of a baseline command.
type baselineRun struct {
	*globals
	namespace, level, version string
	all, force                bool
	format                    program.Format

	cmd        *cobra.Command
	target     *cluster.Target
	namespaces []corev1.Namespace
}

func (g *globals) baselineCommand() *cobra.Command {
	b := &baselineRun{globals: g}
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

// readNamespaces connects to the cluster, and reads the namespaces that the flags select.
func (b *baselineRun) readNamespaces() (err error) {
	b.target, err = cluster.Connect(b.kubeconfig, b.context)
	if err != nil {
		return err
	}
	if b.all {
		b.namespace = ""
	} else if b.namespace == "" {
		return errors.New("the namespace is empty: name one with -n, or use -A for all")
	}
	b.namespaces, err = baseline.Namespaces(b.cmd.Context(), b.target.Core, b.namespace)
	if err != nil {
		return err
	}
	fmt.Fprintln(b.cmd.ErrOrStderr(), "Cluster", b.target)
	return nil
}

func (b *baselineRun) parseLevel() (psa.Level, error) {
	level := psa.Level(strings.ToLower(b.level))
	if level != "" && !level.Valid() {
		return "", fmt.Errorf("--level %.40q is not known: use privileged, baseline or restricted", b.level)
	}
	return level, nil
}

func (b *baselineRun) status() error {
	if err := b.readNamespaces(); err != nil {
		return err
	}
	var all []baseline.Status
	for _, namespace := range b.namespaces {
		all = append(all, baseline.StatusOf(&namespace, time.Now()))
	}
	faulty := slices.ContainsFunc(all, func(s baseline.Status) bool { return s.Fault != "" })
	if b.format.JSON() {
		return cmp.Or(program.WriteJSON(b.cmd.OutOrStdout(), all), exitIfFound(faulty))
	}
	baseline.WriteStatuses(b.cmd.OutOrStdout(), all)
	return exitIfFound(faulty)
}

// exitIfFound returns exit code 2 if a command ran correctly but found something wrong, and
// otherwise nil.
func exitIfFound(found bool) error {
	if found {
		return program.Exit(2)
	}
	return nil
}

// checker builds a Checker from the flags, the cluster and the configuration. When pinning, it
// refuses a version newer than the cluster's, because an upgrade of the cluster would change what
// that version means.
func (b *baselineRun) checker(pinning bool) (c baseline.Checker, err error) {
	c.Level, err = b.parseLevel()
	if err != nil {
		return c, err
	}
	asked := psa.LatestVersion()
	if b.version != "" && b.version != psa.VersionLatest {
		asked, err = psa.ParseVersion("v" + strings.TrimPrefix(b.version, "v"))
		if err != nil {
			return c, fmt.Errorf("--version %.40q is not a minor version of Kubernetes: write one such as v1.30", b.version)
		}
	}
	if err := b.readNamespaces(); err != nil {
		return c, err
	}
	c.Target = b.target
	c.Version, err = baseline.ServerVersion(b.cmd.Context(), b.target.Core)
	switch {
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
	reports := []baseline.Report{}
	var errs []error
	refused := false
	for _, namespace := range b.namespaces {
		report, err := checker.Check(b.cmd.Context(), &namespace)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		reports = append(reports, report)
		refused = refused || len(report.Refused) > 0
		if !b.format.JSON() {
			report.WriteText(b.cmd.OutOrStdout())
		}
	}
	if b.format.JSON() {
		errs = append(errs, program.WriteJSON(b.cmd.OutOrStdout(), reports))
	}
	return cmp.Or(errors.Join(errs...), exitIfFound(refused))
}
