package store

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// labelPrepared marks what [Client.Prepare] has put into a stack's namespace.
const labelPrepared = "prpod/prepared"

var (
	quotaKind      = preview.Kind{APIVersion: "v1", Kind: "ResourceQuota"}
	limitRangeKind = preview.Kind{APIVersion: "v1", Kind: "LimitRange"}
)

// Prepare gives a stack's namespace the Pod Security labels and the limits of the app's namespace,
// its network policies, and what else the setup has. It writes only what differs.
func (c *Client) Prepare(ctx context.Context, ref preview.Ref, setup stack.Setup) (stack.Namespace, error) {
	var prepared stack.Namespace
	var group errgroup.Group
	group.Go(func() (err error) {
		prepared.PodSecurity, err = c.keepLabels(ctx, ref, setup.Calls)
		return err
	})
	group.Go(func() error { return c.copyLimits(ctx, ref, quotaKind) })
	group.Go(func() error { return c.copyLimits(ctx, ref, limitRangeKind) })
	group.Go(func() error { return c.isolate(ctx, ref, setup) })
	group.Go(func() error { return c.copySecrets(ctx, ref, setup.Secrets, &prepared) })
	err := group.Wait()
	return prepared, err
}

// Expect says what [Client.Prepare] would return, as far as the caller may read it, and writes nothing.
func (c *Client) Expect(ctx context.Context, ref preview.Ref, secrets []string) (stack.Namespace, error) {
	podSecurity, err := c.podSecurity(ctx, ref)
	expected := stack.Namespace{PodSecurity: podSecurity, Copies: secrets}
	if err == nil {
		_, err = c.readSecrets(ctx, ref, secrets, &expected)
	}
	if cluster.LacksRight(err) {
		return expected, nil
	}
	return expected, err
}

// keepLabels keeps the namespace's labels for Pod Security, which it returns, and for the previews that it may call.
func (c *Client) keepLabels(ctx context.Context, ref preview.Ref, calls map[string]string) (map[string]string, error) {
	podSecurity, err := c.podSecurity(ctx, ref)
	if err != nil {
		return nil, err
	}
	wanted := labels.Merge(podSecurity, calls)
	namespace, err := c.core.Namespaces().Get(ctx, preview.StackNamespace(ref), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	changes := map[string]*string{} // nil removes a label
	for key := range labels.Merge(namespace.Labels, wanted) {
		if value, isWanted := wanted[key]; !isWanted && (stack.IsPodSecurityLabel(key) || preview.IsCallLabel(key)) {
			changes[key] = nil
		} else if isWanted && value != namespace.Labels[key] {
			changes[key] = &value
		}
	}
	if len(changes) == 0 {
		return podSecurity, nil
	}
	encoded, _ := json.Marshal(changes) // strings always encode
	_, err = c.core.Namespaces().Patch(ctx, namespace.Name, types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":%s}}`, encoded), metav1.PatchOptions{})
	return podSecurity, err
}

func (c *Client) copyLimits(ctx context.Context, ref preview.Ref, kind preview.Kind) error {
	originals, err := c.Objects(ctx, ref.Namespace, kind, "")
	if err != nil {
		return err
	}
	copies := map[string]fields{}
	for _, original := range originals {
		copies[preview.ReservedPrefix+original.GetName()] = contentOf(&original)
	}
	changed, err := c.keep(ctx, ref, kind, copies)
	if changed && kind == quotaKind {
		// Until a quota has been counted, the server refuses all that it covers.
		awaitServer(ctx, func() bool {
			quotas, _ := c.Objects(ctx, preview.StackNamespace(ref), kind, labelPrepared)
			return !slices.ContainsFunc(quotas, func(quota unstructured.Unstructured) bool {
				used, _, _ := unstructured.NestedMap(quota.Object, "status", "used")
				return len(used) == 0
			})
		})
	}
	return err
}

// copySecrets leaves the copy of a Secret that has gone as it is.
func (c *Client) copySecrets(ctx context.Context, ref preview.Ref, names []string, prepared *stack.Namespace) error {
	copies, err := c.readSecrets(ctx, ref, names, prepared)
	if err == nil {
		_, err = c.keep(cluster.AsStack(ctx, preview.StackNamespace(ref)), ref, preview.SecretKind, copies)
	}
	return err
}

// readSecrets reads each by its name, which is all that prpod's role allows. One that is missing has a nil entry.
func (c *Client) readSecrets(ctx context.Context, ref preview.Ref, names []string, prepared *stack.Namespace) (map[string]fields, error) {
	api, err := c.core.Objects(ctx, ref.Namespace, preview.SecretKind)
	if err != nil {
		return nil, err
	}
	prepared.Copies = names
	contents := map[string]fields{}
	for _, name := range names {
		secret, err := api.Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			contents[name], prepared.Missing = nil, append(prepared.Missing, name)
		case err != nil:
			return nil, err
		default:
			contents[name] = contentOf(secret)
		}
		if secretType, _ := contents[name]["type"].(string); secretType == string(corev1.SecretTypeDockerConfigJson) || secretType == string(corev1.SecretTypeDockercfg) {
			prepared.PullSecrets = append(prepared.PullSecrets, name)
		}
	}
	return contents, nil
}

// fields is what an object of any kind has beside its identity and its status.
type fields map[string]any

func contentOf(object *unstructured.Unstructured) fields {
	content := fields(maps.Clone(object.Object))
	for _, key := range []string{"apiVersion", "kind", "metadata", "status", "immutable"} {
		delete(content, key)
	}
	return content
}

// keep makes the prepared objects of one kind equal to those wanted, which go by name. One whose
// fields are nil is left as it is.
func (c *Client) keep(ctx context.Context, ref preview.Ref, kind preview.Kind, wanted map[string]fields) (changed bool, _ error) {
	api, err := c.core.Objects(ctx, preview.StackNamespace(ref), kind)
	if err != nil {
		return false, err
	}
	live, err := api.List(ctx, metav1.ListOptions{LabelSelector: labelPrepared})
	if err != nil {
		return false, err
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		isRight := func(object unstructured.Unstructured) bool {
			return object.GetName() == name && reflect.DeepEqual(contentOf(&object), wanted[name])
		}
		if wanted[name] == nil || slices.ContainsFunc(live.Items, isRight) {
			continue
		}
		object := &unstructured.Unstructured{Object: maps.Clone(wanted[name])}
		object.SetAPIVersion(kind.APIVersion)
		object.SetKind(kind.Kind)
		object.SetName(name)
		object.SetLabels(labels.Merge(ref.Labels(), labels.Set{labelPrepared: "true"}))
		if err := put(ctx, api, object); err != nil {
			return false, fmt.Errorf("writing the %s %s: %w", kind.Kind, name, err)
		}
		changed = true
	}
	for _, object := range live.Items {
		if _, isWanted := wanted[object.GetName()]; !isWanted {
			if err := api.Delete(ctx, object.GetName(), cluster.Pinned(&object)); cluster.IgnoreGone(err) != nil {
				return false, err
			}
		}
	}
	return changed, nil
}

// put creates or replaces an object.
func put(ctx context.Context, api dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	_, err := api.Create(ctx, object, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	if _, err = api.Update(ctx, object, metav1.UpdateOptions{}); !apierrors.IsInvalid(err) {
		return err
	}
	// A Secret's type and a quota's scopes cannot be changed in place.
	if err := api.Delete(ctx, object.GetName(), metav1.DeleteOptions{}); cluster.IgnoreGone(err) != nil {
		return err
	}
	_, err = api.Create(ctx, object, metav1.CreateOptions{})
	return err
}
