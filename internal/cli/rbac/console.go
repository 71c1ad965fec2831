package rbac

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

const (
	withoutEvents = "the console shows no events"
	withoutLogs   = "the console shows no logs"
)

// consoleRoles are for the console's pages, in one namespace of previews. Without a login those are only on
// the admin port, which in a cluster gets no logs and no actions.
func (i Installation) consoleRoles(cfg *config.Config, namespace string) []Role {
	events := Role{Name: "show-events", Accounts: i.accounts("dispatch"), Rules: []Rule{rule("events", "list")}, Without: withoutEvents}
	if cfg.Login == nil {
		return []Role{events}
	}
	logs := Role{Name: "show-logs", Accounts: i.accounts("console"), Rules: []Rule{rule("pods/log", "get")}, Without: withoutLogs}
	if i.Standalone {
		return []Role{events, logs}
	}
	events.Accounts = append(events.Accounts, "console")

	// It writes an action into a record, and makes and deletes what share links depend on.
	rules := []Rule{rule("configmaps", "get list watch create update delete"), rule("pods", "list watch")}
	var kinds []preview.Kind
	for _, app := range cfg.Apps {
		if app.Namespace == namespace {
			kinds = preview.AddKinds(kinds, plan.ConfiguredKinds(app)...)
		}
	}
	for _, kind := range kinds {
		rules = append(rules, Rule{Group: kind.GroupKind().Group, Resource: i.Plural(kind), Verbs: []string{"list"}})
	}
	if cfg.Sleeps(namespace) {
		rules = append(rules, leases("list watch"))
	}
	return []Role{events, logs, {Name: "console", Accounts: []string{"console"}, Rules: rules, Without: "the console shows no previews"}}
}

// stackConsoleRoles are the ClusterRoles for the same. The console binds the one for logs to itself, in the
// namespace of a stack that someone looks at.
func (i Installation) stackConsoleRoles(cfg *config.Config) []Role {
	roles := []Role{{Name: stack.ClusterName("events", cfg.Instance), Accounts: i.accounts("dispatch"), Rules: []Rule{rule("events", "list")}, Without: withoutEvents + " of stacks"}}
	if cfg.Login == nil {
		return roles
	}
	logs := stack.LogsRole(cfg.Instance)
	return append(roles,
		Role{Name: logs, Rules: slices.Concat(rulesFor(stack.Watched(), "list"), []Rule{rule("events", "list"), rule("pods/log", "get")})},
		Role{Name: stack.ClusterName("console", cfg.Instance), Accounts: i.accounts("console"), Without: withoutLogs + " of stacks", Rules: []Rule{
			{Group: rbacv1.GroupName, Resource: "rolebindings", Verbs: []string{"create"}}, bind(logs),
		}})
}
