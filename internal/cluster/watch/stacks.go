package watch

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// Stacks are watched across all namespaces. A chart can put any label on its objects, so which
// preview one belongs to follows from the name of its namespace alone.

// stackWatch is the informers for all of an instance's stacks. Its fields are guarded by the index's lock.
type stackWatch struct {
	scope
	stop  context.CancelFunc
	pods  coreWatch
	kinds map[schema.GroupKind]*kindWatch
	// stacks goes by a Ref without a Namespace. The Ref in an entry has the one that the stack's namespace names.
	stacks map[preview.Ref]*preview.Observed
}

// WatchExposed has the index also keep the Pods that stacks' links lead to. It must be called before the index is run.
func (x *Index) WatchExposed() { x.routes = true }

// followStacks watches stacks only while there may be any, since that takes wider rights. The caller holds the lock.
func (x *Index) followStacks(ctx context.Context, cfg *config.Config) {
	wanted := cfg.HasStacks()
	for _, observed := range x.previews {
		wanted = wanted || observed.Record != nil && observed.Record.Stack.MayExist
	}
	if old := x.stackWatch; old != nil && (!wanted || old.instance != cfg.Instance) {
		old.stop()
		x.stackWatch = nil
		x.changeAll(old.scope, func(*preview.Observed) {})
	}
	if !wanted || x.stackWatch != nil {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	w := &stackWatch{scope: scope{instance: cfg.Instance}, stop: stop, kinds: map[schema.GroupKind]*kindWatch{}, stacks: map[preview.Ref]*preview.Observed{}}
	x.stackWatch = w
	if x.routes {
		x.inform(ctx, w.scope, x.coreSource(w.scope, "pods", &w.pods), &corev1.Pod{}, promptRetry(), w.pods.noteList)
	}
	if x.kindsOf == nil {
		return
	}
	w.kinds[preview.Namespace] = x.startKindWatch(ctx, w.scope, preview.NamespaceKind)
	for _, resource := range stack.Watched() {
		w.kinds[resource.GroupKind()] = x.startKindWatch(ctx, w.scope, resource.Kind)
	}
}

// changeStack is [Index.change] for what a stack's watch has seen.
func (x *Index) changeStack(ref preview.Ref, edit func(*preview.Observed)) {
	stacks, after := x.stackWatch.stacks, preview.Observed{}
	if before := stacks[ref]; before != nil {
		after = *before
	}
	edit(&after)
	if stacks[ref] = &after; len(after.Objects)+len(after.Exposed) == 0 {
		delete(stacks, ref)
	}
	for home := range x.watches {
		if ref.Namespace = home.namespace; x.previews[ref] != nil || after.Ref == ref {
			x.change(ref, func(*preview.Observed) {})
		}
	}
}

// joinStack gives a preview what its stack has now.
func (x *Index) joinStack(observed *preview.Observed) {
	if slices.ContainsFunc(observed.Objects, preview.Object.IsOfStack) {
		observed.Objects = slices.DeleteFunc(slices.Clone(observed.Objects), preview.Object.IsOfStack)
	}
	observed.Exposed = nil
	if x.stackWatch == nil {
		return
	}
	key := observed.Ref
	key.Namespace = ""
	if seen := x.stackWatch.stacks[key]; seen != nil {
		observed.Exposed = seen.Exposed // they serve only once the record says that the namespace is the preview's
		if seen.Ref == observed.Ref {
			observed.Objects = slices.Concat(observed.Objects, seen.Objects)
		}
	}
}

// knowsStack reports whether the Pods of a preview's stack, if it has one, have been read.
func (x *Index) knowsStack(observed *preview.Observed) bool {
	return !x.routes || observed.Record == nil || !observed.Record.Wanted.IsStack() || x.stackWatch != nil && x.stackWatch.pods.synced
}

// addStack adds to a preview what a pass would read of its stack, as far as that is being watched.
func (x *Index) addStack(observed, all *preview.Observed) {
	var notes preview.StackNotes
	if all.Record != nil {
		notes = all.Record.Stack
	}
	if x.stackWatch == nil || !x.stackWatch.kinds[preview.Namespace].isCurrent() {
		if notes.MayExist {
			observed.Unknown = append(observed.Unknown, preview.UnknownKind{Kind: preview.NamespaceKind})
		}
		return
	}
	namespace := all.Namespace()
	if namespace == nil {
		return
	}
	observed.Objects = append(observed.Objects, *namespace)
	if !namespace.Terminating {
		addObjects(observed, all, notes.Kinds, x.stackWatch.kinds, func(object preview.Object) bool { return object.InStack })
	}
}

// stackPartOf is [partOf] for what a stack's watch sees.
func stackPartOf(instance string, object metav1.Object) (preview.Ref, part) {
	if content, ok := object.(*unstructured.Unstructured); ok && content.GetNamespace() == "" {
		ref, ours := preview.RefOfNamespace(content)
		if !ours {
			return preview.Ref{}, nil
		}
		return preview.Ref{Instance: instance, App: ref.App, Number: ref.Number}, namespacePart{withoutContent(preview.ReadObject(content)), ref}
	}
	ref, ok := preview.ParseStackNamespace(instance, object.GetNamespace())
	if !ok {
		return preview.Ref{}, nil
	}
	if pod, isPod := object.(*corev1.Pod); isPod {
		return ref, exposedPart{name: pod.Name, links: preview.ReadExposed(pod)}
	}
	return ref, withoutContent(preview.ReadStackObject(object.(*unstructured.Unstructured)))
}

type namespacePart struct {
	objectPart
	owner preview.Ref
}

func (p namespacePart) addTo(o *preview.Observed) {
	p.objectPart.addTo(o)
	o.Ref = p.owner
}

func (p namespacePart) removeFrom(o *preview.Observed) {
	p.objectPart.removeFrom(o)
	o.Ref = preview.Ref{}
}

// exposedPart is a stack's Pod, once for each link that leads to it.
type exposedPart struct {
	name  string
	links []preview.Pod
}

func (p exposedPart) addTo(o *preview.Observed) {
	p.removeFrom(o)
	o.Exposed = append(o.Exposed, p.links...)
}

func (p exposedPart) removeFrom(o *preview.Observed) {
	o.Exposed = slices.DeleteFunc(slices.Clone(o.Exposed), func(pod preview.Pod) bool { return pod.Name == p.name })
}

// readExposed adds the Pods of a stack's links to a preview whose record has been read.
func (x *Index) readExposed(ctx context.Context, observed *preview.Observed) error {
	if observed.Record == nil || !observed.Record.Wanted.IsStack() {
		return nil
	}
	pods, err := x.core.Pods(preview.StackNamespace(observed.Ref)).List(ctx, metav1.ListOptions{LabelSelector: scope{instance: observed.Ref.Instance}.podSelector()})
	for i := range pods.Items {
		observed.Exposed = append(observed.Exposed, preview.ReadExposed(&pods.Items[i])...)
	}
	return err
}
