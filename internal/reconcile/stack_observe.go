package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// asStack gives the context for a call about an object, which is the stack's own if inStack is true.
func asStack(ctx context.Context, ref preview.Ref, inStack bool) context.Context {
	if !inStack {
		return ctx
	}
	return cluster.AsStack(ctx, preview.StackNamespace(ref))
}

// observeStack adds a stack's namespace to the input, and what is in that.
func (p *pass) observeStack(ctx context.Context, in *plan.Input) error {
	wasFound := slices.ContainsFunc(p.found, func(found *preview.Observed) bool { return found.Ref == in.Ref && found.Namespace() != nil })
	if !plan.MayHaveNamespace(in) && !wasFound && p.builtFor(in.Ref) == nil {
		return nil
	}
	content, err := p.Cluster.Namespace(ctx, in.Ref)
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		p.fail(failure("reading the namespace", in.Ref, err))
		in.Unknown = append(in.Unknown, preview.UnknownKind{Kind: preview.NamespaceKind, Err: err})
		return nil
	}
	if content == nil {
		return err
	}
	namespace := preview.ReadObject(content)
	in.Objects = append(in.Objects, namespace)
	switch kinds := p.kindsToList(in); {
	case namespace.Terminating:
	case p.OnlyClose, in.Remove != "": // these delete the namespace whole, and have no right to look into it
		for _, kind := range kinds {
			in.Unknown = append(in.Unknown, preview.UnknownKind{Kind: kind})
		}
	default:
		return p.observeStackObjects(ctx, in, kinds)
	}
	return nil
}

// kindsToList gives the kinds that may be in a stack's namespace. A record that was rebuilt knows of
// none, and if its preview has stopped, no bundle tells it.
func (p *pass) kindsToList(in *plan.Input) (kinds []preview.Kind) {
	if in.Record != nil {
		kinds = in.Record.Stack.Kinds
	}
	if len(kinds) == 0 || in.Record.Wanted == nil {
		for _, resource := range stack.Writable() {
			kinds = preview.AddKinds(kinds, resource.Kind)
		}
	}
	if built := p.builtFor(in.Ref); built != nil {
		kinds = preview.AddKinds(kinds, plan.OutlineKinds(built.Outline)...)
	}
	return kinds
}

func (p *pass) observeStackObjects(ctx context.Context, in *plan.Input, kinds []preview.Kind) error {
	list, err := p.listInStack(ctx, in, kinds)
	if err == nil && slices.ContainsFunc(list.unknown, func(unknown preview.UnknownKind) bool { return cluster.LacksRight(unknown.Err) }) {
		p.fail(p.enter(ctx, in.Ref))
		list, err = p.listInStack(ctx, in, kinds)
	}
	if err != nil {
		return err
	}
	if len(list.unknown) > 0 {
		p.fail(failure("listing the "+list.unknown[0].Kind.Kind+" objects", in.Ref, list.unknown[0].Err))
	}
	for _, object := range list.objects {
		in.Objects = append(in.Objects, preview.ReadStackObject(object.Content))
	}
	in.Unknown = append(in.Unknown, list.unknown...)
	return nil
}

// enter is needed once for each of prpod's accounts, and again if a binding has been deleted.
func (p *pass) enter(ctx context.Context, ref preview.Ref) error {
	if err := p.Cluster.Enter(ctx, ref); err != nil {
		return failure("taking up the roles in the namespace", ref, err)
	}
	return nil
}

// listInStack lists the kinds side by side.
func (p *pass) listInStack(ctx context.Context, in *plan.Input, kinds []preview.Kind) (all objectList, _ error) {
	allowed := slices.DeleteFunc(slices.Clone(kinds), func(kind preview.Kind) bool {
		isCustom := in.App != nil && in.App.Stack != nil && slices.Contains(in.App.Stack.CustomKinds(), kind.GroupKind())
		return !isCustom && !stack.IsWritable(kind.GroupKind())
	})
	lists, errs := make([]objectList, len(kinds)), make([]error, len(kinds))
	p.each(len(kinds), len(kinds), func(i int) {
		lists[i], errs[i] = listObjects(asStack(ctx, in.Ref, true), p.Cluster, preview.StackNamespace(in.Ref), preview.StackSelector(in.Ref.Instance), kinds[i:i+1], allowed)
	})
	for _, list := range lists {
		all.objects, all.unknown = append(all.objects, list.objects...), append(all.unknown, list.unknown...)
	}
	return all, cmp.Or(errs...)
}

// confirmNamespace keeps a slow pass from filling a namespace that has been made anew since it was read.
// A create cannot name the namespace's UID, but Kubernetes takes 5 seconds to delete even an empty one.
func (r *round) confirmNamespace(ctx context.Context) error {
	now := r.now()
	if now.Sub(r.confirmedAt) < 2*time.Second {
		return nil
	}
	namespace, err := r.Cluster.Namespace(ctx, r.in.Ref)
	switch {
	case err != nil:
		return failure("reading the namespace", r.in.Ref, err)
	case namespace == nil, namespace.GetUID() != r.in.Namespace().UID, namespace.GetDeletionTimestamp() != nil:
		return errObjectChanged
	}
	r.confirmedAt = now
	return nil
}

// addNamespaces adds the stacks' namespaces to an inventory, without what is in them. It costs an
// installation without stacks no call.
func (all inventory) addNamespaces(ctx context.Context, c Cluster, cfg *config.Config, home string) error {
	known := all.sorted()
	expected := cfg.HasStacks() || slices.ContainsFunc(known, func(o *preview.Observed) bool { return o.Record != nil && o.Record.Stack.MayExist })
	if !expected && !slices.ContainsFunc(known, func(o *preview.Observed) bool { return cfg.AppFor(o) == nil }) {
		return nil
	}
	namespaces, err := c.Namespaces(ctx, cfg.Instance, home)
	if _, answered := errors.AsType[*apierrors.StatusError](err); err != nil && !answered {
		return fmt.Errorf("listing the namespaces of stacks: %w", cluster.Explain(err))
	}
	for i := range namespaces {
		ref, _ := preview.RefOfNamespace(&namespaces[i])
		all.of(ref).Objects = append(all.of(ref).Objects, preview.ReadObject(&namespaces[i]))
	}
	for _, observed := range known {
		if err != nil && plan.MayHaveNamespace(&plan.Input{App: cfg.AppFor(observed), Observed: *observed}) {
			observed.Unknown = append(observed.Unknown, preview.UnknownKind{Kind: preview.NamespaceKind, Err: err})
		}
	}
	return nil
}

// hasOpenNamespace reports whether a preview has objects that an inventory does not show.
func hasOpenNamespace(in *plan.Input) bool {
	namespace := in.Namespace()
	return namespace != nil && !namespace.Terminating
}
