// Package rbac knows the least that each part of prpod needs from Kubernetes.
package rbac

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// Installation says whose roles are wanted.
type Installation struct {
	// Namespace holds the service accounts.
	Namespace string
	// Standalone is `prpod serve`, with one account for everything.
	Standalone bool
	// Plural gives the name under which the cluster serves a kind.
	Plural func(preview.Kind) string
}

// Role is a Role with its binding.
type Role struct {
	Name, Namespace string
	Accounts        []string
	Rules           []Rule
}

// Rule is for one resource. With a Name it is for that one object.
type Rule struct {
	Group, Resource, Name string
	Verbs                 []string
}

func rule(resource, verbs string) Rule { return Rule{Resource: resource, Verbs: strings.Fields(verbs)} }

func (i Installation) base() []Role {
	role := func(account string, rules ...Rule) Role {
		return Role{Name: account, Accounts: []string{account}, Rules: rules}
	}
	if i.Standalone {
		return []Role{role("prpod", rule("configmaps", "get list watch create update delete"), rule("pods", "get list watch create delete"), rule("services", "get create update delete"))}
	}
	return []Role{
		role("pr-opened", rule("configmaps", "get list create update"), rule("pods", "get list create delete"), rule("services", "get create update")),
		role("pr-closed", rule("configmaps", "get create update"), rule("pods", "get list delete")),
		role("resync", rule("configmaps", "get list create update delete"), rule("pods", "get list create delete"), rule("services", "get create update delete")),
		role("dispatch", rule("configmaps", "list watch"), rule("pods", "list watch")),
		role("router", rule("configmaps", "list watch"), rule("pods", "list watch")),
	}
}

// Roles lists those for the namespaces of previews, and for what the apps replicate and make.
// Each kind has a role of its own. That stays when the kind leaves the configuration, and
// lets prpod prune its objects.
func (i Installation) Roles(cfg *config.Config, namespaces []string) (roles []Role, _ error) {
	if slices.Contains(namespaces, i.Namespace) {
		return nil, fmt.Errorf("an app has the namespace %q, where its Pods could mount prpod's own Secrets: give the app another", i.Namespace)
	}
	add := func(namespace string, role Role) {
		role.Name, role.Namespace = i.Namespace+"-"+role.Name, namespace
		if !slices.ContainsFunc(roles, func(r Role) bool { return r.Name == role.Name && r.Namespace == namespace }) {
			roles = append(roles, role)
		}
	}
	for _, namespace := range namespaces {
		for _, role := range i.base() {
			add(namespace, role)
		}
	}
	makers := []string{"pr-opened", "resync"}
	if i.Standalone {
		makers = []string{"prpod"}
	}
	for _, app := range cfg.Apps {
		if from := app.Replicate; from != nil {
			add(from.Namespace, Role{Name: "replicate-" + from.Name, Accounts: makers, Rules: []Rule{{Group: "apps", Resource: "deployments", Name: from.Name, Verbs: []string{"get"}}}})
			add(app.Namespace, Role{Name: "events", Accounts: makers, Rules: []Rule{rule("events", "list")}})
		}
		for _, kind := range app.Kinds() {
			resource := schema.GroupResource{Group: schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind).Group, Resource: i.Plural(kind)}
			on := func(verbs string) []Rule {
				return []Rule{{Group: resource.Group, Resource: resource.Resource, Verbs: strings.Fields(verbs)}}
			}
			add(app.Namespace, Role{Name: "apply-" + resource.String(), Accounts: makers, Rules: on("get list create patch delete")})
			if !i.Standalone {
				add(app.Namespace, Role{Name: "prune-" + resource.String(), Accounts: []string{"pr-closed"}, Rules: on("list delete")})
			}
		}
	}
	return roles, nil
}

// GuessPlural is right for Kubernetes' own kinds, and for nearly all others.
func GuessPlural(kind preview.Kind) string {
	switch name := strings.ToLower(kind.Kind); {
	case name == "endpoints":
		return name
	case strings.HasSuffix(name, "s"), strings.HasSuffix(name, "x"), strings.HasSuffix(name, "ch"), strings.HasSuffix(name, "sh"):
		return name + "es"
	case len(name) > 1 && name[len(name)-1] == 'y' && !strings.ContainsRune("aeiou", rune(name[len(name)-2])):
		return name[:len(name)-1] + "ies"
	default:
		return name + "s"
	}
}
