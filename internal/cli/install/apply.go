package install

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report/text"
)

// holdBack sets aside the workloads that cannot start without what `prpod setup` stores, and the schedule that would call them.
func holdBack(all []*object) (now, held []*object) {
	for _, o := range all {
		_, needed := secretsOf(o)
		if slices.Contains(needed, gitHubSecret) || slices.Contains(needed, webhookSecret) || is(o, cronJobKind) && o.GetName() == "resync" {
			held = append(held, o)
		} else {
			now = append(now, o)
		}
	}
	return now, held
}

// AwaitsSetup reports whether some parts will not be started, for want of GitHub's credentials.
func (p *Plan) AwaitsSetup() bool { return len(p.held) > 0 }

// Apply carries the plan out. It waits for up to timeout for each part, or with zero not at all.
func (p *Plan) Apply(ctx context.Context, out io.Writer, timeout time.Duration) error {
	fmt.Fprintf(out, "Applying %s…\n", text.Count(len(p.objects), "object"))
	if err := p.applyAll(ctx); err != nil {
		return fmt.Errorf("%w\nRun this again to finish", cluster.ExplainToPerson(err))
	}
	if err := p.client.awaitReady(ctx, out, p.objects, timeout); err != nil {
		return err
	}
	// The old parts go only once the new ones serve.
	if len(p.stale) > 0 {
		fmt.Fprintf(out, "Deleting %s…\n", text.Count(len(p.stale), "object"))
	}
	return cluster.ExplainToPerson(p.client.delete(ctx, p.stale...))
}

// applyAll stores the choices before anything follows from them.
func (p *Plan) applyAll(ctx context.Context) error {
	r := record{Choices: p.choices, Prunes: !p.Exact, Kinds: p.furtherKinds(), Applying: true, MakingPreviews: p.makesPreviews, Held: p.held}
	if err := p.client.applyEach(ctx, only(p.objects, preview.NamespaceKind)); err != nil {
		return err
	}
	if err := p.client.writeRecord(ctx, r); err != nil {
		return err
	}
	if p.makesPreviews {
		for _, o := range previewsObjects() {
			if err := p.client.create(ctx, o); err != nil {
				return err
			}
		}
	}
	if err := p.client.writeSecrets(ctx, p.secrets, p.found.secrets); err != nil {
		return err
	}
	if err := p.client.applyEach(ctx, p.objects); err != nil {
		return err
	}
	r.Applying, r.MakingPreviews = false, false
	return p.client.writeRecord(ctx, r)
}

func (p *Plan) furtherKinds() []preview.Kind {
	kinds := p.found.record.Kinds
	for _, o := range p.objects {
		if !is(o, ownKinds()...) && !isData(o) {
			kinds = preview.AddKinds(kinds, kindOf(o))
		}
	}
	return kinds
}

// applyEach marks each workload with its Secrets as they are now.
func (c *client) applyEach(ctx context.Context, objects []*object) error {
	stored, err := c.readSecrets(ctx)
	if err != nil {
		return err
	}
	for _, o := range objects {
		if is(o, workloadKinds()...) {
			stored.markRestart(o, o)
		}
		if err := c.apply(ctx, o); err != nil {
			return err
		}
	}
	return nil
}
