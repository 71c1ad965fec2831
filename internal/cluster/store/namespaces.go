package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/version"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
	"github.com/prpod/prpod/pkg/kube"
)

// Namespace returns the namespace of a preview's stack. It is nil unless prpod has made it for that preview.
func (c *Client) Namespace(ctx context.Context, ref preview.Ref) (*unstructured.Unstructured, error) {
	namespace := &unstructured.Unstructured{}
	if err := cluster.Decode(ctx, c.core.JSON("GET", "v1").Resource("namespaces").Name(preview.StackNamespace(ref)), namespace); err != nil {
		return nil, cluster.IgnoreGone(err)
	}
	if owner, ok := preview.RefOfNamespace(namespace); !ok || owner != ref {
		return nil, nil
	}
	return namespace, nil
}

// Namespaces lists the namespaces of the stacks whose records are in one namespace.
func (c *Client) Namespaces(ctx context.Context, instance, home string) ([]unstructured.Unstructured, error) {
	all, err := c.Objects(ctx, "", preview.NamespaceKind, preview.StackSelector(instance)+","+preview.LabelHome+"="+home)
	return slices.DeleteFunc(all, func(namespace unstructured.Unstructured) bool {
		_, ours := preview.RefOfNamespace(&namespace)
		return !ours
	}), err
}

// CreateNamespace makes a stack's namespace, and enters it. If the preview has one already, the error
// says that it exists. If another has its name, the error is [kube.ErrNameTaken].
func (c *Client) CreateNamespace(ctx context.Context, ref preview.Ref, stamp preview.Stamp) error {
	podSecurity, err := c.podSecurity(ctx, ref)
	if err != nil {
		return err
	}
	_, err = c.core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: preview.StackNamespace(ref), Labels: labels.Merge(podSecurity, preview.NamespaceLabels(ref)),
		Annotations: map[string]string{preview.AnnotationStamp: stamp.String()},
	}}, metav1.CreateOptions{FieldManager: preview.ManagedBy})
	if apierrors.IsAlreadyExists(err) {
		if ours, readErr := c.Namespace(ctx, ref); ours == nil && readErr == nil {
			return kube.ErrNameTaken
		}
	}
	if err != nil {
		return err
	}
	return c.Enter(ctx, ref)
}

// podSecurity gives the Pod Security labels that a stack's namespace should have.
func (c *Client) podSecurity(ctx context.Context, ref preview.Ref) (map[string]string, error) {
	home, err := c.core.Namespaces().Get(ctx, ref.Namespace, metav1.GetOptions{})
	return stack.PodSecurityOf(home.Labels), err
}

// Enter gives the caller, and the stack's account, their roles in a stack's namespace. Each of prpod's
// accounts binds its own, so the admission policy can refuse a binding for anyone but who sends it.
func (c *Client) Enter(ctx context.Context, ref preview.Ref) error {
	err := c.bindSelf(ctx, ref, stack.GuardBinding, stack.GuardRole(ref.Instance))
	if err != nil {
		return err
	}
	namespace := preview.StackNamespace(ref)
	account := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: stack.ApplyAccount}
	if err := c.bind(ctx, ref, stack.ApplyAccount, stack.ApplyRole(ref.Instance), account); err != nil {
		return err
	}
	// The server learns of a new binding from a watch of its own.
	awaitServer(ctx, func() bool {
		_, err = c.core.Services(namespace).List(cluster.AsStack(ctx, namespace), metav1.ListOptions{Limit: 1})
		return !cluster.LacksRight(err)
	})
	return err
}

// EnterToRead gives the caller the right to a stack's logs and events, and calls read once that holds.
func (c *Client) EnterToRead(ctx context.Context, ref preview.Ref, read func() error) error {
	err := c.bindSelf(ctx, ref, stack.LogsBinding, stack.LogsRole(ref.Instance))
	if err != nil {
		return err
	}
	awaitServer(ctx, func() bool {
		err = read()
		return !cluster.LacksRight(err)
	})
	return err
}

// bindSelf gives the caller a role. The binding's name is the prefix and the caller's name.
func (c *Client) bindSelf(ctx context.Context, ref preview.Ref, prefix, role string) error {
	user, err := c.whoAmI(ctx)
	if err != nil {
		return err
	}
	return c.bind(ctx, ref, prefix+user, role, rbacv1.Subject{Kind: rbacv1.UserKind, APIGroup: rbacv1.GroupName, Name: user})
}

func (c *Client) bind(ctx context.Context, ref preview.Ref, name, role string, subject rbacv1.Subject) error {
	body, err := json.Marshal(rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: pathSafe.Replace(name), Labels: ref.Labels()},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{subject},
	})
	if err != nil {
		return err
	}
	// Admission policies, too, learn of a new namespace from a watch.
	awaitServer(ctx, func() bool {
		err = c.core.JSON("POST", rbacv1.SchemeGroupVersion.String()).Namespace(preview.StackNamespace(ref)).Resource("rolebindings").Body(body).Do(ctx).Error()
		return !apierrors.IsNotFound(err) || strings.Contains(err.Error(), role)
	})
	switch {
	case apierrors.IsNotFound(err) && strings.Contains(err.Error(), role):
		return fmt.Errorf("the ClusterRole %s does not exist: install again, or apply what `prpod rbac` prints", role)
	case apierrors.IsAlreadyExists(err):
		return nil
	}
	return err
}

// pathSafe replaces the two characters that a user's name can have, and a binding's cannot.
var pathSafe = strings.NewReplacer("/", "-", "%", "-")

func (c *Client) whoAmI(ctx context.Context) (string, error) {
	var review authenticationv1.SelfSubjectReview
	err := cluster.Decode(ctx, c.core.JSON("POST", authenticationv1.SchemeGroupVersion.String()).Resource("selfsubjectreviews").Body([]byte("{}")), &review)
	return review.Status.UserInfo.Username, err
}

// awaitServer waits a moment for what the control plane does right after a write. If that takes
// longer, a later step fails and is tried again.
func awaitServer(ctx context.Context, done func() bool) {
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 2*time.Second, true, func(context.Context) (bool, error) { return done(), nil })
}

// Capabilities says what a chart is told of the cluster.
func (c *Client) Capabilities(ctx context.Context, spec *stack.Spec) (stack.Capabilities, error) {
	var server version.Info
	if err := cluster.Decode(ctx, c.core.JSON("GET", "").AbsPath("/version"), &server); err != nil {
		return stack.Capabilities{}, err
	}
	capabilities := stack.Capabilities{KubeVersion: server.GitVersion}
	for _, kind := range spec.CustomKinds() {
		versions, err := c.core.Versions(ctx, kind)
		if err != nil {
			return stack.Capabilities{}, err
		}
		for _, apiVersion := range versions {
			capabilities.CustomAPIs = append(capabilities.CustomAPIs, apiVersion+"/"+kind.Kind)
		}
	}
	return capabilities, nil
}
