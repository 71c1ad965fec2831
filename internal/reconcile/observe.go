package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
)

// maxWait is how long what was read from the cluster may wait for GitHub, and still be acted on.
const maxWait = time.Second

// observe reads the cluster while GitHub is being asked, which saves a push the time of those reads.
// The linked PRs come last, since the PR tells which they are.
func (p *pass) observe(ctx context.Context, in *plan.Input, askGitHub func() *otherPRs) (err error) {
	var finished time.Time
	var others *otherPRs
	p.both(func() { err, finished = p.observeCluster(ctx, in), p.now() }, func() { others = askGitHub() })
	if err == nil && p.now().Sub(finished) > maxWait {
		err = p.observeCluster(ctx, in)
	}
	if err == nil && plan.IsStale(in) {
		err = p.refuseStalePull(ctx, in)
	}
	if err == nil {
		err = others.observeLinked(in)
	}
	return err
}

// observeCluster reads the preview's Pods and its other objects.
func (p *pass) observeCluster(ctx context.Context, in *plan.Input) error {
	in.ReadAt = p.now()
	pods, err := p.Cluster.Pods(ctx, in.Ref, in.Record.PodNames()...)
	if err != nil {
		return failure("listing the Pods", in.Ref, err)
	}
	in.Pods = readPods(pods)
	p.observeUse(ctx, in)
	return p.observeObjects(ctx, in)
}

func readPods(objects []corev1.Pod) (pods []preview.Pod) {
	for i := range objects {
		pods = append(pods, preview.ReadPod(&objects[i]))
	}
	return pods
}

// observeObjects reads the objects other than the preview's Pods.
func (p *pass) observeObjects(ctx context.Context, in *plan.Input) error {
	var configured []preview.Kind
	if in.App != nil {
		configured = in.App.Kinds()
	}
	list, err := listObjects(ctx, p.Cluster, in.Ref.Namespace, labels.FormatLabels(in.Ref.Labels())+","+preview.LabelResource, p.kindsOf(in), configured)
	if err != nil {
		return failure("listing the resources", in.Ref, err)
	}
	for _, unknown := range list.unknown {
		p.fail(failure("listing the "+unknown.Kind.Kind+" resources", in.Ref, unknown.Err))
	}
	in.Objects, in.Unknown, in.ClaimsForbidden, in.WorkloadPods = list.objects, list.unknown, list.claimsForbidden, nil
	for _, object := range list.objects {
		claims, err := p.unlabeledClaims(ctx, in, object)
		if err != nil {
			return failure("reading the volume claims", in.Ref, err)
		}
		in.Objects = append(in.Objects, claims...)
	}
	if err := p.observeStack(ctx, in); err != nil {
		return failure("reading the stack", in.Ref, err)
	}
	return p.checkSameRecord(ctx, in)
}

// kindsOf lists the kinds to read for a preview.
func (p *pass) kindsOf(in *plan.Input) []preview.Kind {
	kinds := plan.Kinds(in.App, in.Record)
	for _, found := range p.found {
		for _, object := range found.Objects {
			if found.Ref == in.Ref && !object.IsOfStack() {
				kinds = preview.AddKinds(kinds, object.KindAndVersion())
			}
		}
	}
	return kinds
}

// checkSameRecord fails if the record has been deleted and rebuilt since it was read. The plan
// would otherwise take what the new record has made for leftovers. It also fails if the preview has
// woken since, or the plan would suspend a workload that was made after the wake, and so lacks its mark.
func (p *pass) checkSameRecord(ctx context.Context, in *plan.Input) error {
	anothersPod := func(pod preview.Pod) bool { return !in.Record.Owns(pod) && !pod.Terminating }
	if len(in.Objects) == 0 && !slices.ContainsFunc(in.Pods, anothersPod) {
		return nil
	}
	now, err := p.readRecord(ctx, in.Ref)
	if err == nil && (now.Record.UID() != in.Record.UID() || now.Record.WokeSince(in.Record)) {
		return errRaced
	}
	return err
}

// objectList is the objects of several kinds.
type objectList struct {
	objects         []preview.Object
	unknown         []preview.UnknownKind
	claimsForbidden bool
}

// listObjects reads each kind. One that the server will not list is unknown, so that it holds up
// no other. The exception is a kind that is not in the configuration and that prpod has no right
// to: prpod cannot delete such objects either, so it goes on as if there were none.
func listObjects(ctx context.Context, c Cluster, namespace, selector string, kinds, configured []preview.Kind) (objectList, error) {
	var list objectList
	for _, kind := range kinds {
		items, err := c.Objects(ctx, namespace, kind, selector)
		_, answered := errors.AsType[*apierrors.StatusError](err)
		switch {
		case apierrors.IsForbidden(err) && !preview.HasKind(configured, kind.GroupKind()):
			list.claimsForbidden = list.claimsForbidden || kind.GroupKind() == preview.Claim
		case answered:
			list.unknown = append(list.unknown, preview.UnknownKind{Kind: kind, Err: err})
		case err != nil:
			return objectList{}, err
		}
		for i := range items {
			list.objects = append(list.objects, preview.ReadObject(&items[i]))
		}
	}
	return list, nil
}

// unlabeledClaims finds, by their names, those of a StatefulSet's claims that lack the preview's
// labels. The first release put none into claim templates, and those can never be changed.
func (p *pass) unlabeledClaims(ctx context.Context, in *plan.Input, statefulSet preview.Object) (claims []preview.Object, _ error) {
	first, _, _ := unstructured.NestedInt64(statefulSet.Content.Object, "spec", "ordinals", "start")
	for _, prefix := range preview.ClaimPrefixes(statefulSet.Content) {
		for n := first; ; n++ {
			key := preview.Key{GroupKind: preview.Claim, Name: prefix + strconv.FormatInt(n, 10)}
			if slices.ContainsFunc(in.Objects, func(object preview.Object) bool { return object.Key == key }) {
				continue
			}
			content, err := p.Cluster.Claim(ctx, in.Ref.Namespace, key.Name)
			if cluster.LacksRight(err) {
				return nil, nil // doctor warns of this
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", key.Name, err)
			}
			if content == nil && n >= first+statefulSet.Replicas {
				break
			}
			if content != nil && content.GetLabels()[preview.LabelResource] == "" {
				claim := preview.ReadObject(content)
				claim.Unlabeled, claim.Stamp, claim.Unstamped = true, statefulSet.Stamp, statefulSet.Unstamped
				claims = append(claims, claim)
			}
		}
	}
	return claims, nil
}
