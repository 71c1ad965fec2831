package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	authorization "k8s.io/api/authorization/v1"

	"github.com/prpod/prpod/internal/cli/rbac"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
)

// checkRights asks the API server about each right, whichever role it may come from.
func (d *Doctor) checkRights(ctx context.Context) {
	if d.shape == unknown {
		d.check("rights").skip("it is not known which accounts prpod has", "")
		return
	}
	installation := rbac.Installation{Namespace: d.Namespace, Standalone: d.shape != knative, Plural: func(kind preview.Kind) string {
		if plural, err := d.Target.Plural(ctx, kind.APIVersion, kind.Kind); err == nil {
			return plural
		}
		return rbac.GuessPlural(kind)
	}}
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

func (d *Doctor) checkAccount(ctx context.Context, c check, account string, roles []rbac.Role) {
	var needed, barred []authorization.ResourceAttributes
	for _, role := range roles {
		for _, rule := range role.Rules {
			for _, verb := range rule.Verbs {
				if slices.Contains(role.Accounts, account) {
					needed = append(needed, authorization.ResourceAttributes{Namespace: role.Namespace, Verb: verb, Group: rule.Group, Resource: rule.Resource, Name: rule.Name})
				}
			}
		}
	}
	for _, namespace := range append(d.config.Namespaces(), d.Namespace) {
		for _, right := range []authorization.ResourceAttributes{{Verb: "get", Resource: "secrets"}, {Verb: "list", Resource: "secrets"}, {Verb: "create", Resource: "pods"}} {
			if right.Namespace = namespace; d.shape != outside && !slices.Contains(needed, right) {
				barred = append(barred, right)
			}
		}
	}

	var lacking, surplus []string
	for i, right := range slices.Concat(needed, barred) {
		allowed, err := d.may(ctx, account, right)
		words := strings.Join(strings.Fields(fmt.Sprint(right.Verb, " ", right.Resource, " ", right.Name, " in ", right.Namespace)), " ")
		switch {
		case c.unread(err):
			return
		case i < len(needed) && !allowed:
			lacking = append(lacking, words)
		case i >= len(needed) && allowed:
			surplus = append(surplus, words)
		}
	}
	if mend := deployAgain + ", or apply what `prpod rbac` prints"; len(lacking) > 0 {
		if d.shape == outside {
			mend = "ask the cluster's administrator for the rights that `prpod rbac --standalone` prints"
		}
		c.fault("it may not "+strings.Join(lacking, ", "), mend)
	}
	if len(surplus) > 0 {
		c.fault("it may "+strings.Join(surplus, ", ")+", and should not", "remove the binding that gives it that: `kubectl get rolebindings,clusterrolebindings -A -o wide` shows each one's accounts")
	}
	if c.clean() && len(needed) == 0 {
		c.ok("it needs none, and has none of those that were asked about")
	} else if c.clean() {
		c.ok("it has the %d that it needs", len(needed))
	}
}

func (d *Doctor) may(ctx context.Context, account string, right authorization.ResourceAttributes) (bool, error) {
	review, resource := authorization.SubjectAccessReview{}, "selfsubjectaccessreviews"
	if review.Spec.ResourceAttributes = &right; d.shape != outside {
		review.Spec.User, resource = "system:serviceaccount:"+d.Namespace+":"+account, "subjectaccessreviews"
		review.Spec.Groups = []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + d.Namespace}
	}
	body, _ := json.Marshal(review) // plain fields always encode
	err := cluster.Decode(ctx, d.Target.JSON("POST", "authorization.k8s.io/v1").Resource(resource).Body(body), &review)
	return review.Status.Allowed, err
}
