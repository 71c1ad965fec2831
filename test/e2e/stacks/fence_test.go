package stacks

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/preview"
	stacks "github.com/prpod/prpod/internal/stack"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
)

// fenced is two stacks' namespaces, as pr-opened sets them up.
type fenced struct {
	*rig.Stacks
	target *cluster.Target
	names  *strings.Replacer
}

func newFenced(t *testing.T) fenced {
	s := newRig(t, rig.Functions)
	s.Put("room", `{apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: "9"}}}`)
	s.Put("sizes", `{apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, default: {memory: 1Gi}}]}}`)
	s.Put("copied", `{apiVersion: v1, kind: Secret}`)
	s.Put("not-copied", `{apiVersion: v1, kind: Secret}`)
	s.Shop(stack(small + ", secrets: [copied]"))
	f := fenced{Stacks: s, target: s.Target("pr-opened")}
	client, err := store.New(f.target)
	s.Must(err)
	for _, number := range []int{1, 2} {
		s.Must(client.CreateNamespace(t.Context(), s.Ref(number), preview.Stamp{Generation: 1}))
		_, err = client.Prepare(t.Context(), s.Ref(number), stacks.Setup{Secrets: []string{"copied"}})
		s.Must(err)
	}
	s.Get(1, "v1 ServiceAccount", "default")
	f.names = strings.NewReplacer(
		"OWN", preview.StackNamespace(s.Ref(1)), "OTHER", preview.StackNamespace(s.Ref(2)), "HOME", s.Namespace, "INSTALLATION", s.Installation, "INSTANCE", s.Instance,
		"APPLY", stacks.ApplyRole(s.Instance), "GUARD", stacks.GuardRole(s.Instance), "RBAC", "rbac.authorization.k8s.io/v1")
	return f
}

type attempt struct{ verb, manifest, answer string }

// try sends each attempt as it is. An answer of "" means that the server must take it.
func (f fenced) try(ctx context.Context, attempts []attempt) {
	for _, a := range attempts {
		object := f.Manifests(f.names.Replace(a.manifest))[0]
		err := f.send(ctx, a.verb, object)
		if a.answer == "" && err != nil || a.answer != "" && !strings.Contains(fmt.Sprint(err), a.answer) {
			f.Errorf("%s %s\ngot %v, want %q", a.verb, a.manifest, err, a.answer)
		}
	}
}

func (f fenced) send(ctx context.Context, verb string, object *unstructured.Unstructured) error {
	verb, subresource, _ := strings.Cut(verb, " ")
	request := f.target.JSON(verb, object.GetAPIVersion()).NamespaceIfScoped(object.GetNamespace(), object.GetNamespace() != "").Resource(rig.Plural(object))
	body, err := object.MarshalJSON()
	f.Must(err)
	switch {
	case subresource != "":
		request.Name(object.GetName()).SubResource(subresource).Body([]byte("{}"))
	case verb == "POST":
		request.Body(body)
	case verb == "PATCH":
		request.Name(object.GetName()).SetHeader("Content-Type", "application/merge-patch+json").Body(body)
	default:
		request.Name(object.GetName())
	}
	return request.Do(ctx).Error()
}

const (
	noRight  = "is forbidden: User"
	ownPod   = `{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: OWN}, spec: {containers: [{name: a, image: a}], `
	ownRole  = `{apiVersion: RBAC, kind: Role, metadata: {name: reader, namespace: OWN}, rules: [{apiGroups: [""], resources: [pods], verbs: `
	aBinding = `{apiVersion: RBAC, kind: RoleBinding, metadata: {name: a, namespace: %s}, roleRef: {kind: %s, name: %s}, subjects: [%s]}`
)

// None of this passes prpod's own checks. It is sent straight on, with the identity that a stack's objects get.
func TestTheServerRefusesWhatAStackMustNotDo(t *testing.T) {
	f := newFenced(t)
	attempts := []attempt{
		{"POST", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: OWN}}`, ""},
		{"POST", ownRole + `[get]}]}`, ""},

		{"POST", `{apiVersion: v1, kind: Namespace, metadata: {name: OWN-pr-3}}`, noRight},
		{"PATCH", `{apiVersion: v1, kind: Namespace, metadata: {name: OWN, labels: {pod-security.kubernetes.io/enforce: privileged}}}`, noRight},
		{"POST", `{apiVersion: RBAC, kind: ClusterRole, metadata: {name: a}}`, noRight},
		{"POST", `{apiVersion: v1, kind: PersistentVolume, metadata: {name: a}}`, noRight},
		{"POST", `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a, namespace: OWN}}`, noRight},
		{"POST", `{apiVersion: v1, kind: Endpoints, metadata: {name: a, namespace: OWN}}`, noRight},
		{"POST", `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: a, namespace: OWN}}`, noRight},
		{"POST token", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: OWN}}`, noRight},
		{"POST exec", ownPod + `}}`, noRight},

		{"POST", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: prpod.apply, namespace: OWN}}`, "no account may have the name"},
		{"POST", `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: a, namespace: OWN, annotations: {kubernetes.io/service-account.name: default}}}`, "service account's token"},
		{"POST", `{apiVersion: v1, kind: Service, metadata: {name: a, namespace: OWN}, spec: {externalIPs: [192.0.2.1], ports: [{port: 80}]}}`, "no externalIPs"},
		{"POST", `{apiVersion: v1, kind: Service, metadata: {name: a, namespace: OWN}, spec: {type: NodePort, ports: [{port: 80}]}}`, "node port"},
		{"POST", ownPod + `priorityClassName: system-node-critical}}`, "system priority"},
		{"POST", ownPod + `hostNetwork: true}}`, "violates PodSecurity"},
		{"PATCH", ownRole + `[create]}]}`, "may only read"},
		{"POST", fmt.Sprintf(aBinding, "OWN", "ClusterRole", "APPLY", "{kind: ServiceAccount, name: default}"), "only its own Roles"},
		{"POST", fmt.Sprintf(aBinding, "OWN", "Role", "reader", "{kind: ServiceAccount, name: default, namespace: OTHER}"), "only its own Roles"},
		{"POST", fmt.Sprintf(aBinding, "OWN", "Role", "reader", "{kind: Group, name: 'system:authenticated'}"), "only its own Roles"},
		{"DELETE", `{apiVersion: RBAC, kind: RoleBinding, metadata: {name: prpod.apply, namespace: OWN}}`, "only its own Roles"},
		{"POST", fmt.Sprintf(aBinding, "OWN", "Role", "reader", "{kind: ServiceAccount, name: default}"), ""},
	}
	for _, namespace := range []string{"OTHER", "HOME", "INSTALLATION", "default"} {
		for _, resource := range stacks.Writable() {
			object := fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: copied, namespace: %s}}`, resource.APIVersion, resource.Kind.Kind, namespace)
			attempts = append(attempts, attempt{"POST", object, noRight}, attempt{"PATCH", object, noRight}, attempt{"DELETE", object, noRight}, attempt{"GET", object, noRight})
		}
	}
	for kind, name := range map[string]string{"v1, kind: ResourceQuota": "prpod.room", "v1, kind: LimitRange": "prpod.sizes", "networking.k8s.io/v1, kind: NetworkPolicy": "prpod.network"} {
		object := fmt.Sprintf(`{apiVersion: %s, metadata: {name: %s, namespace: OWN}}`, kind, name)
		attempts = append(attempts, attempt{"POST", object, noRight}, attempt{"PATCH", object, noRight}, attempt{"DELETE", object, noRight})
	}
	f.try(cluster.AsStack(t.Context(), preview.StackNamespace(f.Ref(1))), attempts)
}

func TestTheServerHoldsPrpodToItsOwnNamespaces(t *testing.T) {
	f := newFenced(t)
	f.Must(f.Plane.CreateNamespace(t.Context(), f.Instance+"-theirs-pr-1"))
	const (
		ours      = "app.kubernetes.io/managed-by: prpod, prpod/stack: INSTANCE, pod-security.kubernetes.io/enforce: "
		namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}}}`
		self      = "{kind: User, name: 'system:serviceaccount:INSTALLATION:pr-opened'}"
		notOurs   = "only the namespaces of its stacks"
		notBound  = "only its three roles"
	)
	f.try(t.Context(), []attempt{
		{"POST", fmt.Sprintf(namespace, "INSTANCE-shop-pr-3", ours+"baseline"), ""},
		{"POST", fmt.Sprintf(namespace, "INSTANCE-shop-pr-4", ours+"privileged"), "baseline or restricted"},
		{"POST", fmt.Sprintf(namespace, "INSTANCE-shop-pr-4", ""), notOurs},
		{"POST", fmt.Sprintf(namespace, "INSTANCE-production", ours+"baseline"), notOurs},
		{"PATCH", fmt.Sprintf(namespace, "OWN", ours+"privileged"), "baseline or restricted"},
		{"PATCH", fmt.Sprintf(namespace, "INSTANCE-theirs-pr-1", ours+"baseline"), notOurs},
		{"DELETE", fmt.Sprintf(namespace, "INSTANCE-theirs-pr-1", ""), notOurs},
		{"DELETE", fmt.Sprintf(namespace, "HOME", ""), notOurs},

		{"POST", fmt.Sprintf(aBinding, "HOME", "ClusterRole", "GUARD", self), notBound},
		{"POST", fmt.Sprintf(aBinding, "INSTALLATION", "ClusterRole", "APPLY", "{kind: ServiceAccount, name: prpod.apply, namespace: INSTALLATION}"), notBound},
		{"POST", fmt.Sprintf(aBinding, "HOME", "Role", "INSTALLATION-pr-opened", "{kind: ServiceAccount, name: default}"), notBound},
		{"POST", fmt.Sprintf(aBinding, "OWN", "ClusterRole", "APPLY", self), notBound},
		{"POST", fmt.Sprintf(aBinding, "OWN", "ClusterRole", "GUARD", "{kind: ServiceAccount, name: default}"), notBound},
		{"POST", fmt.Sprintf(aBinding, "OWN", "ClusterRole", "admin", self), notBound},

		{"GET", `{apiVersion: v1, kind: Secret, metadata: {name: copied, namespace: HOME}}`, ""},
		{"GET", `{apiVersion: v1, kind: Secret, metadata: {name: not-copied, namespace: HOME}}`, noRight},
	})
	for _, namespace := range []string{f.Namespace, f.Installation, f.Instance + "-theirs-pr-1"} {
		f.try(cluster.AsStack(t.Context(), namespace), []attempt{{"GET", `{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: ` + namespace + `}}`, "cannot impersonate"}})
	}
	for _, account := range []string{"router", "dispatch", "pr-closed"} {
		f.target = f.Target(account)
		f.try(t.Context(), []attempt{{"GET", `{apiVersion: v1, kind: Secret, metadata: {name: copied, namespace: OWN}}`, noRight}})
	}
}

func TestThePoliciesLeaveRestoreAloneAndFollowANewInstance(t *testing.T) {
	s := newRig(t, rig.Functions)
	s.Shop(stack(small))
	s.Apply(s.Manifests(strings.NewReplacer("NAME", s.Installation).Replace(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAME-restore},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: restore, namespace: NAME}]}`))...)
	config := *s.Plane.REST
	config.Impersonate.UserName = "system:serviceaccount:" + s.Installation + ":restore"
	restore, err := cluster.NewCore(&config)
	s.Must(err)
	await.NoError(t, func() error {
		_, err := restore.Namespaces().Patch(t.Context(), s.Namespace, types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{})
		return err
	})

	s.Instance += "-renamed"
	s.Shop(stack(small))
	client, err := store.New(s.Target("pr-opened"))
	s.Must(err)
	number := 0
	await.NoError(t, func() error {
		number++
		return client.CreateNamespace(t.Context(), s.Ref(number), preview.Stamp{Generation: 1})
	})
}

func TestWhatTheServerRefusesIsShownWithoutASecretsValue(t *testing.T) {
	s := newRig(t, rig.Standalone)
	s.Shop(stack("manifests: {path: k8s}"))
	s.Web.Merge(fakegithub.Files{"k8s/web.yaml": s.Read("../../samples/shop/kustomize/base/web.yaml"), "k8s/secret.yaml": `
{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: very secret words}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: web, labels: {key: very secret words}}}`})
	in := s.Serve()
	in.Deliver(s.Web.Open())
	comment := s.AwaitComment(1, "Failed", "ConfigMap web", stacks.Hidden)
	explained, _ := s.Prpod(0, "explain shop 1")
	if all := comment.Body + in.Opened.Output() + explained; strings.Contains(all, "very secret") {
		t.Errorf("the value is in:\n%s", all)
	}
}
