// Package install puts prpod into a cluster, upgrades it, and removes it.
//
// [Prepare] looks at the cluster, settles the choices, and builds the objects from the embedded
// manifests. [Plan.Apply] then writes them. Each step can be repeated, so a run that is cut short
// is finished by the next.
package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/cli/rbac"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/internal/preview"
)

// Namespace is the name of the installation's namespace, and of its configuration's ConfigMap.
const Namespace = "prpod"

// Request is what a person has asked for.
type Request struct {
	Flags
	Config *config.Config
	// ConfigMap has the configuration's files.
	ConfigMap *corev1.ConfigMap
	// Settings has the credentials that are to be stored.
	Settings *env.Settings
}

// ConfigMap returns the ConfigMap for a configuration, with no files in it yet.
func ConfigMap(cfg *config.Config) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{
			Name: Namespace, Namespace: Namespace, Labels: map[string]string{preview.LabelInstance: cfg.Instance},
			// The first release offered these to scripts, which cannot read the configuration itself.
			Annotations: map[string]string{"prpod/host": cfg.URL.Hostname(), "prpod/namespaces": strings.Join(cfg.Namespaces(), " ")},
		},
		Data: map[string]string{},
	}
}

// Plan is all that one run will do.
type Plan struct {
	Request
	client  *client
	found   *survey
	choices Choices
	secrets secrets
	// objects are in the order in which to apply them. held wait for GitHub's credentials, and stale are to be deleted.
	objects, held, stale []*object
	// makesPreviews is true if deploy/previews.yaml is to be created.
	makesPreviews bool
}

// Problems is all that stands in the way of a run, so that one try shows it all.
type Problems []string

func (p Problems) Error() string {
	return "nothing was changed, because:\n- " + strings.Join(p, "\n- ")
}

func (p *Problems) add(format string, args ...any) { *p = append(*p, fmt.Sprintf(format, args...)) }

// Prepare makes the plan, and changes nothing.
func Prepare(ctx context.Context, target *cluster.Target, request Request) (*Plan, error) {
	p := &Plan{Request: request, client: newClient(target)}
	var err error
	p.found, err = p.client.survey(ctx, p.Config.Instance)
	if err != nil {
		return nil, cluster.ExplainToPerson(err)
	}

	var problems Problems
	p.choices = p.choose(&problems)
	p.secrets = p.wantedSecrets(&problems)
	p.checkNamespaces(&problems)
	images := p.imagesFor(p.choices, &problems)
	if !p.found.mayCreatePolicies {
		problems.add("prpod comes with admission policies, which you may not create: install as an administrator of Kubernetes 1.30 or later")
	}
	if len(problems) > 0 {
		return nil, problems
	}

	// The previews of an app that has left the configuration live on, and so must prpod's rights to them.
	namespaces := slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Config.Namespaces(), p.found.previewNamespaces))))
	p.objects, err = p.build(p.choices, images, namespaces, rbac.AskForPlural(ctx, p.client.Target))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(p.checkKinds(ctx, &problems), images.check(ctx, &problems)); err != nil {
		return nil, cluster.ExplainToPerson(err)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	if !p.Exact {
		p.stale, err = p.findStale(ctx)
	}
	if !p.secrets.hasGitHub() {
		p.objects, p.held = holdBack(p.objects)
	}
	return p, cluster.ExplainToPerson(err)
}

func (p *Plan) checkNamespaces(problems *Problems) {
	for _, name := range p.Config.Namespaces() {
		switch exists := slices.Contains(p.found.namespaces, name); {
		case name == config.DefaultNamespace:
			p.makesPreviews = !exists || p.found.record.MakingPreviews
		case !exists && name != Namespace: // the roles refuse that one, and say why
			problems.add("an app has the namespace %s, which does not exist: kubectl create namespace %[1]s", name)
		}
	}
	if p.found.isEnding {
		problems.add("the namespace %s is being deleted: wait until it has gone", Namespace)
	}
}

// checkKinds also gives each object the namespace that the server will keep it in.
func (p *Plan) checkKinds(ctx context.Context, problems *Problems) error {
	var lacking []preview.Kind
	for _, o := range p.objects {
		served, err := p.client.lookUp(ctx, kindOf(o))
		switch {
		case err != nil:
			return err
		case served == nil:
			lacking = preview.AddKinds(lacking, kindOf(o))
		case !served.Namespaced:
			o.SetNamespace("")
		case o.GetNamespace() == "":
			o.SetNamespace(Namespace)
		}
	}
	for _, kind := range lacking {
		problems.add("the cluster has no kind %s in %s: %s", kind.Kind, kind.APIVersion, adviceForKind(kind))
	}
	return nil
}

func adviceForKind(kind preview.Kind) string {
	switch kind.GroupKind().Group {
	case "serving.knative.dev":
		return "install Knative Serving (https://knative.dev/docs/install), or use --mode standalone"
	case "eventing.knative.dev", "sources.knative.dev":
		return "install Knative Eventing, or leave out the component eventing"
	case "monitoring.coreos.com":
		return "install the Prometheus Operator, or leave out the components monitor and alerts"
	case "gateway.networking.k8s.io":
		return "install the Gateway API, or use the component ingress"
	case "cert-manager.io":
		return "install cert-manager, or use --issuer none"
	}
	return "install its CRD first"
}
