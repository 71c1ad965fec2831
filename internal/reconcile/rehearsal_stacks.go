package reconcile

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

func namespaceID(ref preview.Ref) objectID {
	return objectID{Key: preview.Key{GroupKind: preview.Namespace, Name: preview.StackNamespace(ref)}}
}

func (s *rehearsal) Namespace(ctx context.Context, ref preview.Ref) (*unstructured.Unstructured, error) {
	if namespace := s.object(namespaceID(ref)); namespace.written {
		return namespace.content, nil
	}
	namespace, err := s.Cluster.Namespace(ctx, ref)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[namespaceID(ref)] = rehearsedObject{content: namespace}
	return namespace, err
}

func (s *rehearsal) CreateNamespace(_ context.Context, ref preview.Ref, stamp preview.Stamp) error {
	namespace := &unstructured.Unstructured{}
	namespace.SetAPIVersion(preview.NamespaceKind.APIVersion)
	namespace.SetKind(preview.NamespaceKind.Kind)
	namespace.SetName(preview.StackNamespace(ref))
	namespace.SetLabels(preview.NamespaceLabels(ref))
	namespace.SetAnnotations(map[string]string{preview.AnnotationStamp: stamp.String()})
	s.put(namespaceID(ref), namespace)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.newNamespaces = append(s.newNamespaces, namespace.GetName())
	return nil
}

func (*rehearsal) Enter(context.Context, preview.Ref) error { return nil }

func (s *rehearsal) Prepare(ctx context.Context, ref preview.Ref, setup stack.Setup) (stack.Namespace, error) {
	return s.Expect(ctx, ref, setup.Secrets)
}

// isInNewNamespace reports whether a call is about a namespace that only the rehearsal has made.
// The server has nothing to say on those.
func (s *rehearsal) isInNewNamespace(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.newNamespaces, cluster.StackOf(ctx))
}

// readAsAnyone makes a read, and makes it again as the caller if that may not act as the stack.
func readAsAnyone[T any](ctx context.Context, s *rehearsal, read func(context.Context) ([]T, error)) ([]T, error) {
	if s.isInNewNamespace(ctx) {
		return nil, nil
	}
	items, err := read(ctx)
	if cluster.LacksRight(err) && cluster.StackOf(ctx) != "" {
		return read(cluster.AsStack(ctx, ""))
	}
	return items, err
}

func (s *rehearsal) WorkloadPods(ctx context.Context, workload preview.Manifest) ([]corev1.Pod, error) {
	return readAsAnyone(ctx, s, func(ctx context.Context) ([]corev1.Pod, error) { return s.Cluster.WorkloadPods(ctx, workload) })
}
