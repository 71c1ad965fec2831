package baseline

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/render"
)

// Checker asks who a level would refuse.
type Checker struct {
	Target *cluster.Target
	// Config is nil when there is none, and then no app is checked.
	Config *config.Config
	// Level is "" for the one above each namespace's own.
	Level   psa.Level
	Version psa.Version
}

// Report is public in its JSON form.
type Report struct {
	Namespace string `json:"namespace"`
	Mode
	Pods    int       `json:"pods"`
	Apps    int       `json:"apps"`
	Refused []Refusal `json:"refused"`
	// Server holds the API server's own warnings. ServerAsked is false without the right to ask.
	Server      []string `json:"server"`
	ServerAsked bool     `json:"serverAsked"`
}

// Refusal is one Pod, or one app, that the level would refuse.
type Refusal struct {
	// Kind is "Pod" or "app".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Fields says what to set, for each rule that is broken.
	Fields []string `json:"fields"`
}

// ServerVersion is the newest version of the rules that the cluster knows.
func ServerVersion(ctx context.Context, core *cluster.Core) (psa.Version, error) {
	var info version.Info
	if err := cluster.Decode(ctx, core.JSON("GET", "").AbsPath("/version"), &info); err != nil {
		return psa.Version{}, cluster.ExplainToPerson(err)
	}
	return psa.ParseVersion("v" + info.Major + "." + strings.TrimRight(info.Minor, "+"))
}

// Check lists the Pods and apps that the level would refuse, and changes nothing. The server names one Pod for each set of reasons, cuts long lists,
// and says nothing when the label would stay or be relaxed. So every Pod is also checked
// against the server's own rules here.
func (c Checker) Check(ctx context.Context, namespace *corev1.Namespace) (Report, error) {
	r := Report{Namespace: namespace.Name, Mode: Mode{Level: c.Level, Version: c.Version.String()}, Refused: []Refusal{}}
	if r.Level == "" {
		r.Level = next(modeOf(namespace, "enforce").Level)
	}
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		return r, err
	}
	evaluate := func(kind, name string, metadata *metav1.ObjectMeta, spec *corev1.PodSpec) {
		refusal := Refusal{Kind: kind, Name: name}
		for _, result := range evaluator.EvaluatePod(psa.LevelVersion{Level: r.Level, Version: c.Version}, metadata, spec) {
			if !result.Allowed {
				refusal.Fields = append(refusal.Fields, result.ForbiddenReason+": "+result.ForbiddenDetail)
			}
		}
		if len(refusal.Fields) > 0 {
			r.Refused = append(r.Refused, refusal)
		}
	}

	for options := (metav1.ListOptions{Limit: 500}); ; {
		pods, err := c.Target.Pods(namespace.Name).List(ctx, options)
		if err != nil {
			return r, fmt.Errorf("listing the Pods of %s: %w", namespace.Name, cluster.ExplainToPerson(err))
		}
		for _, pod := range pods.Items {
			evaluate("Pod", pod.Name, &pod.ObjectMeta, &pod.Spec)
		}
		r.Pods, options.Continue = r.Pods+len(pods.Items), pods.Continue
		if pods.Continue == "" {
			break
		}
	}
	for _, app := range c.appsIn(namespace.Name) {
		templates, err := c.templatesOf(ctx, app)
		if err != nil {
			return r, fmt.Errorf("the app %s cannot be checked: %w", app.Name, err)
		}
		r.Apps++
		for _, t := range templates {
			evaluate("app", strings.TrimSuffix(app.Name+", "+t.Of, ", "), &t.ObjectMeta, &t.Spec)
		}
	}
	err = c.askServer(ctx, namespace, &r)
	return r, err
}

// templatesOf lists the Pods that a sample PR of the app would run.
func (c Checker) templatesOf(ctx context.Context, app *config.App) ([]render.Template, error) {
	client, err := store.New(c.Target)
	if err != nil {
		return nil, err
	}
	source, err := client.Source(ctx, app)
	if err != nil {
		return nil, err
	}
	sample := source.Sample()
	if _, err := render.PodOf(sample); err != nil {
		return nil, err
	}
	return render.Templates(sample), nil
}

// appsIn leaves out stacks, whose Pods are known only from a PR's files.
func (c Checker) appsIn(namespace string) []*config.App {
	if c.Config == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Config.Apps), func(app *config.App) bool { return app.Namespace != namespace || app.Stack != nil })
}

var serverLine = regexp.MustCompile(`^([a-z0-9.-]+)( \(and \d+ other pods?\))?: (.+)$`)

// askServer also takes in a Pod that only the server names: its rules may be newer than ours.
func (c Checker) askServer(ctx context.Context, namespace *corev1.Namespace, r *Report) error {
	changed, warnings := namespace.DeepCopy(), cluster.Warnings{}
	setMode(changed, "enforce", r.Mode)
	changed.ResourceVersion = ""
	_, err := c.Target.Namespaces().Update(warnings.Collect(ctx), changed, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
	r.Server, r.ServerAsked = warnings, err == nil
	if err != nil && !cluster.LacksRight(err) {
		return fmt.Errorf("trying the label on %s: %w", namespace.Name, cluster.ExplainToPerson(err))
	}
	for _, warning := range warnings {
		m := serverLine.FindStringSubmatch(warning)
		if m != nil && !slices.ContainsFunc(r.Refused, func(refusal Refusal) bool { return refusal.Kind == "Pod" && refusal.Name == m[1] }) {
			r.Refused = append(r.Refused, Refusal{Kind: "Pod", Name: m[1] + m[2], Fields: []string{m[3]}})
		}
	}
	return nil
}
