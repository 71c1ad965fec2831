package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/render"
	"github.com/prpod/prpod/internal/stack"
	"github.com/prpod/prpod/internal/stack/fetch"
	"github.com/prpod/prpod/pkg/kube"
)

const (
	// timeToReport is what a render leaves of its pass's time, for telling the PR that it was cut short.
	timeToReport = 10 * time.Second
	// mostChanges and longestChange keep the files from making the record too large to write.
	mostChanges, longestChange = 100, 500
)

// build is one [plan.BuildStep] being taken.
type build struct {
	*round
	*plan.BuildStep
	result plan.Built
}

// build notes what came of the step for the next plan, so a pass renders a rollout at most once.
func (r *round) build(ctx context.Context, step *plan.BuildStep) error {
	b := &build{round: r, BuildStep: step, result: plan.Built{Record: r.in.Record.UID(), Order: step.Rollout.Order}}
	r.anything, r.objects = true, true
	code, err := b.run(ctx)
	fault, isFault := errors.AsType[stack.Failure](err)
	switch {
	case err == nil:
	case isFault:
		b.result.Failure = preview.Reason{Code: code, Detail: fmt.Sprintf("%.4000s", string(fault))}
	case errors.Is(err, kube.ErrNameTaken):
		b.result.Obstacle = preview.Reason{Code: preview.NamespaceTaken, Value: preview.StackNamespace(r.in.Ref)}
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return errObjectChanged
	case ctx.Err() != nil:
		return failure("rendering the stack", r.in.Ref, err)
	default:
		b.result.Obstacle = preview.Reason{Code: code, Detail: fmt.Sprintf("%.2000s", cluster.Explain(err))}
		r.fail(failure("setting up the stack", r.in.Ref, err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.built[r.in.Ref] = &b.result
	return nil
}

func (p *pass) builtFor(ref preview.Ref) *plan.Built {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.built[ref]
}

// run returns, with an error, the code under which people are told of it.
func (b *build) run(ctx context.Context) (preview.Code, error) {
	ref, pull := b.in.Ref, b.Rollout.Pull
	spec, err := b.in.App.Render(&pull).Stack()
	if err != nil {
		return preview.StackRefused, stack.Failure(err.Error())
	}
	if b.Namespace != nil {
		if err := b.Cluster.CreateNamespace(ctx, ref, *b.Namespace); err != nil {
			return preview.NoNamespace, err
		}
	}
	namespace, err := b.Cluster.Prepare(ctx, ref, render.Source{App: b.in.App}.Setup(&pull))
	if err != nil {
		return preview.NoNamespace, err
	}
	if len(namespace.Missing) > 0 {
		b.result.Obstacle = preview.Reason{Code: preview.NoSecretToCopy, Value: strings.Join(namespace.Missing, ", "), Detail: ref.Namespace}
		return "", nil
	}
	kept, err := b.readGenerated(ctx, ref)
	if err != nil {
		return preview.NoNamespace, err
	}
	rendered, err := b.renderFiles(ctx, spec, kept.Generated)
	if _, isFault := errors.AsType[stack.Failure](err); isFault {
		return preview.RenderFails, err
	} else if err != nil {
		return preview.CannotRender, err
	}
	made, err := render.Source{App: b.in.App}.Stack(pull, spec, rendered, namespace)
	if err != nil {
		return preview.StackRefused, err
	}
	// The values are stored before any object has them.
	if err := b.saveGenerated(ctx, ref, kept, rendered.Generated); err != nil {
		return preview.NoNamespace, err
	}
	return b.store(ctx, made)
}

func (b *build) renderFiles(ctx context.Context, spec *stack.Spec, generated stack.Generated) (*stack.Result, error) {
	request := stack.NewRequest(b.in.Ref, spec)
	request.Generated = generated
	if spec.Helm != nil {
		var err error
		if request.Cluster, err = b.Cluster.Capabilities(ctx, spec); err != nil {
			return nil, err
		}
	}
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-timeToReport))
		defer cancel()
	}
	commit := b.Stacks.Commit(spec, b.Rollout.Pull, b.Rollout.Stack.SourceCommit)
	rendered, err := b.Stacks.Render(ctx, request, fetch.Inputs{Tree: commit, ChartSources: b.in.App.ChartSources(), LookUp: b.lookUp})
	if spec.Source != nil {
		b.result.SourceCommit = commit.SHA
	}
	return rendered, err
}

// lookUp shows a chart what the stack's account may list in its namespace, but for prpod's own objects.
func (b *build) lookUp(ctx context.Context, kind preview.Kind) ([]unstructured.Unstructured, error) {
	objects, err := b.Cluster.Objects(asStack(ctx, b.in.Ref, true), preview.StackNamespace(b.in.Ref), kind, "")
	if cluster.LacksRight(err) && !stack.IsWritable(kind.GroupKind()) {
		return nil, nil
	}
	return slices.DeleteFunc(objects, isReserved), err
}

// store stores the bundle before the record names it.
func (b *build) store(ctx context.Context, made render.Stack) (preview.Code, error) {
	bundle := b.Bundle(made.Manifests)
	data, err := bundle.Encode()
	if err != nil {
		return preview.CannotRender, err
	}
	if len(data) > preview.MaxStoredBundle {
		return preview.StackRefused, stack.Failf("the objects come to %d KiB compressed, and the limit is %d KiB: put large files into an image, or omit their objects", len(data)>>10, preview.MaxStoredBundle>>10)
	}
	if err := b.saveBundle(ctx, b.in.Ref, bundle.Order, data); err != nil {
		return preview.NoNamespace, err
	}
	b.result.Digest, b.result.Outline = preview.BundleDigest(data), bundle.Outline()
	for _, change := range made.Changes[:min(len(made.Changes), mostChanges)] {
		b.result.Changes = append(b.result.Changes, fmt.Sprintf("%.*s", longestChange, change))
	}
	return "", noteStored(b.in, b.result.Digest, data)
}

// keepPrepared has a stack's namespace follow the app's, and its Secrets their originals.
func (p *pass) keepPrepared(ctx context.Context, in *plan.Input) {
	if in.App == nil || in.App.Stack == nil || in.Record.Blank() || !in.Record.Stack.InUse || p.builtFor(in.Ref) != nil {
		return
	}
	namespace, err := p.Cluster.Prepare(ctx, in.Ref, render.Source{App: in.App}.Setup(new(in.Record.Allowed())))
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
	case err != nil:
		p.fail(failure("updating the namespace", in.Ref, err))
	case len(namespace.Missing) > 0 && in.Record.Wanted.IsStack() && in.Record.Wanted.Stack.Digest != "":
		p.fail(fmt.Errorf("the Secret %s is no longer in %s, so the previews of %s keep their copies: create it again, or take it out of the stack's secrets", namespace.Missing[0], in.Ref.Namespace, in.Ref.App))
	}
}
