package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	authorization "k8s.io/api/authorization/v1"

	"github.com/prpod/prpod/internal/cli/rbac"
)

// checkRights asks the API server about each right, whichever role it may come from.
func (d *Doctor) checkRights(ctx context.Context) {
	if d.shape == unknown {
		d.check("rights").skip("it is not known which accounts prpod has", "")
		return
	}
	installation := rbac.Installation{Namespace: d.Namespace, Standalone: d.shape != knative, Plural: rbac.AskForPlural(ctx, d.Target)}
	roles, err := installation.Roles(d.config, d.config.Namespaces())
	if err != nil {
		d.check("rights").failed(err)
		return
	}
	if d.shape == outside {
		d.checkAccount(ctx, d.check("your rights"), "prpod", roles)
		return
	}
	accounts := []string{"prpod"}
	if d.shape == knative {
		accounts = []string{"pr-opened", "pr-closed", "resync", "dispatch", "router"}
	}
	if d.shape == knative && d.hasLogin() {
		accounts = append(accounts, "console")
	}
	configMap := func(name, verb string) rbac.Rule {
		return rbac.Rule{Resource: "configmaps", Name: name, Verbs: []string{verb}}
	}
	roles = append(roles,
		rbac.Role{Namespace: d.Namespace, Accounts: accounts, Rules: []rbac.Rule{configMap("prpod", "get"), configMap("prpod-status", "get")}},
		rbac.Role{Namespace: d.Namespace, Accounts: accounts[:min(len(accounts), 3)], Rules: []rbac.Rule{configMap("prpod-status", "update")}})
	if d.shape == knative {
		accounts = append(accounts, "bridge")
	}
	for _, account := range accounts {
		d.checkAccount(ctx, d.check("rights of %s", account), account, roles)
	}
}

// right is one verb on one resource.
type right = authorization.ResourceAttributes

func rightsOf(role rbac.Role) (rights []right) {
	for _, rule := range role.Rules {
		resource, subresource, _ := strings.Cut(rule.Resource, "/")
		for _, verb := range rule.Verbs {
			rights = append(rights, right{Namespace: role.Namespace, Verb: verb, Group: rule.Group, Resource: resource, Subresource: subresource, Name: rule.Name})
		}
	}
	return rights
}

// checkAccount checks that an account has the rights of its roles, and none of those that it should never have.
func (d *Doctor) checkAccount(ctx context.Context, c check, account string, roles []rbac.Role) {
	// needed groups the rights by what is lost without them, which is "" if prpod cannot work then.
	needed, count := map[string][]right{}, 0
	for _, role := range roles {
		if slices.Contains(role.Accounts, account) {
			needed[role.Without] = append(needed[role.Without], rightsOf(role)...)
			count += len(rightsOf(role))
		}
	}
	fix := deployAgain + ", or apply what `prpod rbac` prints"
	if d.shape == outside {
		fix = "ask the cluster's administrator for the rights that `prpod rbac --standalone` prints"
	}
	for _, without := range slices.Sorted(maps.Keys(needed)) {
		switch lacking, err := d.rightsWhere(ctx, account, needed[without], false); {
		case c.unread(err):
			return
		case lacking != "" && without == "":
			c.fault("it may not "+lacking, fix)
		case lacking != "":
			c.warn("it may not "+lacking+", so "+without, fix)
		}
	}
	switch surplus, err := d.rightsWhere(ctx, account, d.barredRights(account, needed[""]), true); {
	case c.unread(err):
	case surplus != "":
		c.fault("it may "+surplus+", and should not", "remove the binding that gives it that: `kubectl get rolebindings,clusterrolebindings -A -o wide` shows each one's accounts")
	case c.clean() && count == 0:
		c.ok("it needs none, and has none of those that were asked about")
	case c.clean():
		c.ok("it has the %d that it needs", count)
	}
}

// barredRights lists those that would let an account read a Secret, unless it needs them. The router,
// which faces the internet, may not read a log either.
func (d *Doctor) barredRights(account string, needed []right) (barred []right) {
	if d.shape == outside {
		return nil
	}
	for _, namespace := range append(d.config.Namespaces(), d.Namespace) {
		barred = append(barred,
			right{Namespace: namespace, Verb: "get", Resource: "secrets"},
			right{Namespace: namespace, Verb: "list", Resource: "secrets"},
			right{Namespace: namespace, Verb: "create", Resource: "pods"})
		if account == "router" {
			barred = append(barred, right{Namespace: namespace, Verb: "get", Resource: "pods", Subresource: "log"})
		}
	}
	return slices.DeleteFunc(barred, func(r right) bool { return slices.Contains(needed, r) })
}

// rightsWhere names the rights that the account has, or those that it lacks. It returns "" if there are none.
func (d *Doctor) rightsWhere(ctx context.Context, account string, rights []right, has bool) (string, error) {
	var names []string
	for _, r := range rights {
		allowed, err := d.may(ctx, account, r)
		if err != nil {
			return "", err
		}
		if allowed == has {
			names = append(names, strings.Join(strings.Fields(fmt.Sprint(r.Verb, " ", path.Join(r.Resource, r.Subresource), " ", r.Name, " in ", cmp.Or(r.Namespace, "the whole cluster"))), " "))
		}
	}
	return strings.Join(names, ", "), nil
}

func (d *Doctor) may(ctx context.Context, account string, r right) (bool, error) {
	question := authorization.SubjectAccessReviewSpec{ResourceAttributes: &r}
	if d.shape != outside {
		question.User = "system:serviceaccount:" + d.Namespace + ":" + account
		question.Groups = []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + d.Namespace}
	}
	return d.Target.Allows(ctx, question)
}
