package sim

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// This file has the app with a stack, and plays the renderer and the namespace controller for it.

const (
	withStack = `minReady: 3s, stack: {compose: {files: [compose.yaml], environment: {IMAGE: "EDITION:{{ .head_sha }}"}}}`

	stackTemplate = `{"metadata": {"labels": {"app": "worker"}}, "spec": {"containers": [{"name": "app", "image": "IMAGE"}]}}`
	stackObjects  = `[
	{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "NAME-password"}, "data": {"password": "PASSWORD"}},
	{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "NAME-settings"}, "data": {"image": "IMAGE"}},
	{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "NAME-data"}, "spec": {"accessModes": ["ReadWriteOnce"]}},
	{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "NAME-web"}, "spec": {"selector": {"app": "worker"}, "ports": [{"port": 80}]}},
	{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "NAME-migrate", "annotations": {"helm.sh/hook": "pre-install,pre-upgrade"}},
	 "spec": {"template": {"spec": {"containers": [{"name": "app", "image": "IMAGE"}]}}}},
	{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "NAME-worker"}, "spec": {"template": ` + stackTemplate + `}}]`
)

// Render gives a password unless the request has one, as a chart's random function does.
func (k *worker) Render(_ context.Context, request *stack.Request) (*stack.Result, error) {
	k.mayTimeOut()
	if err := k.turn(); err != nil {
		return nil, err
	}
	image := request.Spec.Compose.Environment["IMAGE"]
	k.say("renders %.17s", image)
	k.renders++
	if _, commit, _ := strings.Cut(image, ":"); is(commit, renderFails) {
		return &stack.Result{Failure: "compose.yaml:1: it is broken"}, nil
	}
	result := &stack.Result{Generated: request.Generated}
	if len(result.Generated.Values) == 0 {
		place := "Secret " + request.Release + "-password .data.password"
		result.Generated.Values = []stack.GeneratedValue{{Places: []string{place}, Value: fmt.Appendf(nil, `"password-%d"`, k.renders)}}
	}
	password := base64.StdEncoding.EncodeToString([]byte(result.Generated.Texts()[0]))
	var objects []*unstructured.Unstructured
	err := json.Unmarshal([]byte(strings.NewReplacer("NAME", request.Release, "IMAGE", image, "PASSWORD", password).Replace(stackObjects)), &objects)
	for _, object := range objects {
		result.Objects = append(result.Objects, stack.Object{Content: object})
	}
	return result, err
}

func (k *worker) Namespace(ctx context.Context, ref preview.Ref) (*unstructured.Unstructured, error) {
	if err := k.turn(); err != nil {
		return nil, err
	}
	k.listedObjects = true
	namespace, err := k.Cluster.Namespace(ctx, ref)
	if namespace != nil {
		k.sawNamespace[ref] = namespace.GetUID()
	}
	if namespace != nil && k.off == stampOnNamespace && k.known[ref] != nil && slices.Contains(k.slowNamespaces, namespace.GetUID()) {
		read, record := preview.ReadObject(namespace).Stamp, k.known[ref]
		read.Generation, read.Comment = max(read.Generation, record.DataFrom), max(read.Comment, record.Commands.Reset)
		namespace = namespace.DeepCopy()
		namespace.SetAnnotations(map[string]string{preview.AnnotationStamp: read.String()})
	}
	return namespace, err
}

func (k *worker) Namespaces(ctx context.Context, instance, home string) ([]unstructured.Unstructured, error) {
	if err := k.turn(); err != nil {
		return nil, err
	}
	return k.Cluster.Namespaces(ctx, instance, home)
}

// CreateNamespace is two writes, and a crash may come between them.
func (k *worker) CreateNamespace(ctx context.Context, ref preview.Ref, stamp preview.Stamp) error {
	k.mayTimeOut()
	if err := k.turn(); err != nil {
		return err
	}
	err := k.addNamespace(ref, stamp)
	k.say("creates the namespace of %s, %s: %v", ref.Name(), stamp, err)
	if err == nil {
		k.sawNamespace[ref] = k.namespace(preview.StackNamespace(ref)).GetUID()
		k.judgeNamespace(ref)
	}
	if err := k.wrote(err); err != nil {
		return err
	}
	return k.Enter(ctx, ref)
}

func (k *worker) Enter(ctx context.Context, ref preview.Ref) error {
	if err := k.turn(); err != nil {
		return err
	}
	return k.wrote(k.Cluster.Enter(ctx, ref))
}

func (k *worker) Prepare(ctx context.Context, ref preview.Ref, setup stack.Setup) (stack.Namespace, error) {
	if err := k.turn(); err != nil {
		return stack.Namespace{}, err
	}
	isUpToDate := k.endingsKnown[ref] == k.factsOf(ref).endings && !k.factsOf(ref).meddled
	if isUpToDate && slices.Contains(k.slowNamespaces, k.sawNamespace[ref]) {
		k.fail("%s uses a namespace that a slow pass has made", ref.Name())
	}
	return k.Cluster.Prepare(ctx, ref, setup)
}

// emptyNamespace is one step of the namespace controller.
func (w *world) emptyNamespace(at int) {
	name := w.objects[at].GetName()
	if inside := slices.IndexFunc(w.objects, func(o *unstructured.Unstructured) bool { return o.GetNamespace() == name }); inside >= 0 {
		at = inside
	} else {
		w.advance(5 * time.Second) // the controller waits so long before it starts
	}
	w.note("%s is gone", preview.KeyOf(w.objects[at]))
	w.removeObject(at)
}

// ownerOf tells the preview of any object of the model.
func (w *world) ownerOf(object *unstructured.Unstructured) preview.Ref {
	ref, _ := preview.RefOf(object)
	ref.Namespace = w.snapshot().Config.Apps[0].Namespace
	return ref
}

// observeStack is what a pass would read of a stack.
func (w *world) observeStack(ref preview.Ref) (objects []preview.Object) {
	namespace := w.namespace(preview.StackNamespace(ref))
	if namespace == nil {
		return nil
	}
	objects = append(objects, preview.ReadObject(namespace))
	for _, object := range w.objects {
		if object.GetNamespace() == namespace.GetName() && object.GetLabels()[preview.LabelResource] != "" && namespace.GetDeletionTimestamp() == nil {
			objects = append(objects, preview.ReadStackObject(object))
		}
	}
	return objects
}

// hideUnwatched leaves what dispatch may watch of a stack.
func hideUnwatched(observed *preview.Observed) {
	if namespace := observed.Namespace(); namespace == nil || namespace.Terminating {
		return
	}
	var noted []preview.Kind
	if observed.Record != nil {
		noted = observed.Record.Stack.Kinds
	}
	isWatched := func(kind preview.Kind) bool {
		return preview.HasKind(noted, kind.GroupKind()) && slices.ContainsFunc(stack.Watched(), func(r stack.Resource) bool { return r.Kind == kind })
	}
	observed.Objects = slices.DeleteFunc(observed.Objects, func(o preview.Object) bool { return o.InStack && !isWatched(o.KindAndVersion()) })
	for _, kind := range noted {
		if !isWatched(kind) {
			observed.Unknown = append(observed.Unknown, preview.UnknownKind{Kind: kind})
		}
	}
}

// judgeNamespace checks a namespace that has just been made.
func (k *worker) judgeNamespace(ref preview.Ref) {
	k.judgeWrite(ref, k.namespace(preview.StackNamespace(ref)), false)
	from := k.truth(&k.known[ref].Pull).UpdatedAt
	switch {
	case from.Before(k.closedAt[ref]) && !k.factsOf(ref).meddled:
		k.fail("the namespace of %s was made from a state before a close that had been handled", ref.Name())
	case k.recordOf(ref).UID() == k.known[ref].UID() && !k.factsOf(ref).meddled && k.factsOf(ref).endings > k.endingsKnown[ref]:
		k.note("the namespace of %s is a slow pass's", ref.Name())
		k.claimFacts(ref).doomed = true
		k.slowNamespaces = append(k.slowNamespaces, k.sawNamespace[ref])
	}
}

// judgeStackWrite checks an object that has just been written to a stack's namespace.
func (k *worker) judgeStackWrite(ctx context.Context, object *unstructured.Unstructured) {
	ref, namespace := k.ownerOf(object), k.objectFacts[k.namespace(object.GetNamespace()).GetUID()]
	password, _, _ := unstructured.NestedString(object.Object, "data", "password")
	isOfBundle := object.GetLabels()[preview.LabelResource] != ""
	switch commit := commitOf(object); {
	case cluster.StackOf(ctx) != object.GetNamespace():
		k.fail("%s was written with prpod's own rights", object.GetName())
	case commit != "" && k.versions[ref.Number-1][0].Fork && len(k.ordered(ref.Number, "/preview approve "+commit)) == 0:
		k.fail("%s runs a fork's commit that nobody approved", object.GetName())
	case k.sawNamespace[ref] != k.namespace(object.GetNamespace()).GetUID() && isOfBundle:
		// One write may hang while a namespace is deleted and made again. The next rollout puts it right.
		if k.strayWrites++; k.strayWrites > 1 {
			k.fail("a slow pass goes on filling the new namespace of %s", ref.Name())
		}
	case password != "" && namespace.password != "" && password != namespace.password:
		k.fail("the password of %s has changed", ref.Name())
	case password != "":
		namespace.password = password
	}
}

// settledStack is [world.settledObjects] for a stack.
func (w *world) settledStack(observed preview.Observed, commit string, keepsData bool) error {
	if data := w.claimFacts(observed.Ref); data != nil && data.doomed {
		return fmt.Errorf("still has data that has ended")
	}
	for _, object := range observed.Objects {
		if commit == "" && (!keepsData || !object.IsData() && !object.Stamp.Kept) {
			return fmt.Errorf("should not have the %s", object)
		}
	}
	switch record := observed.Record; {
	case commit == "":
		return nil
	case record == nil:
		return fmt.Errorf("has no record")
	case isBroken(commit) && record.State != preview.Failed, !isBroken(commit) && (record.State != preview.Ready || len(observed.Objects) != 7):
		return fmt.Errorf("has %d objects and is %s (%s) at %.7s", len(observed.Objects), record.State, record.Reason.String(), commit)
	case isBroken(commit):
		return nil
	}
	for _, object := range observed.Objects {
		if image := imageOf(object.Content); image != "" && image != fmt.Sprintf("edition-%d:%s", w.edition, commit) {
			return fmt.Errorf("has the %s at %.17s", object, image)
		}
	}
	return nil
}

// judgeStackDelete checks that the workload of a stack that has served goes only with its preview.
func (k *worker) judgeStackDelete(object *unstructured.Unstructured) {
	if ref := k.ownerOf(object); object.GetKind() == "Deployment" && k.known[ref].Wanted != nil && !k.factsOf(ref).meddled {
		k.fail("the workload of %s was deleted while its preview ran", ref.Name())
	}
}
