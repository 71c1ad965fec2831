package install

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/internal/preview"
)

// Installation is one that exists, for `prpod setup` to give its credentials to.
type Installation struct {
	client *client
	record record
	// GitHub has the stored address and credential, and nothing else.
	GitHub *env.Settings
}

// Open reads an installation, and checks that its Secrets could be written.
func Open(ctx context.Context, target *cluster.Target) (*Installation, error) {
	in := &Installation{client: newClient(target)}
	configuration, err := get[object](ctx, in.client, configMapKind, Namespace, Namespace)
	if err != nil {
		return nil, cluster.ExplainToPerson(err)
	}
	in.record, err = in.client.readRecord(ctx)
	if err != nil {
		return nil, cluster.ExplainToPerson(err)
	}
	if configuration == nil || in.record.Applying {
		return nil, errors.New("prpod is not installed in " + target.String() + ", or not all of it: run `prpod install` first")
	}
	stored, err := in.client.readSecrets(ctx)
	if err == nil {
		in.GitHub = env.Settings{}.WithGitHub(stored[gitHubSecret].Data)
		trial := newObject(preview.SecretKind, Namespace, "prpod-trial")
		err = in.client.send(ctx, "trying to create", "POST", trial, trial, func(r *rest.Request) *rest.Request { return r.Param("dryRun", "All") })
	}
	return in, cluster.ExplainToPerson(err)
}

// Store puts an App's credentials into the Secrets. An earlier webhook secret stays as a second line, so
// that its webhook goes on working.
func (in *Installation) Store(ctx context.Context, given *env.Settings) error {
	stored, err := in.client.readSecrets(ctx)
	if err != nil {
		return cluster.ExplainToPerson(err)
	}
	wanted := stored.clone()
	wanted.take(given)
	lines := slices.Concat([]string{string(given.WebhookSecret)}, strings.Split(stored.value(webhookSecret, "PRPOD_WEBHOOK_SECRET"), "\n"))
	wanted.set(webhookSecret, "PRPOD_WEBHOOK_SECRET", env.Secret(strings.Trim(strings.Join(slices.Compact(lines), "\n"), "\n")))
	if err := in.client.writeSecrets(ctx, wanted, stored); err != nil {
		return cluster.ExplainToPerson(err)
	}
	in.GitHub = env.Settings{}.WithGitHub(wanted[gitHubSecret].Data)
	return nil
}

// Start applies the parts that were held back, restarts those whose Secrets have changed, and waits for all of them.
func (in *Installation) Start(ctx context.Context, out io.Writer, timeout time.Duration) error {
	workloads, err := in.start(ctx)
	if err != nil {
		return cluster.ExplainToPerson(err)
	}
	return in.client.awaitReady(ctx, out, workloads, timeout)
}

func (in *Installation) start(ctx context.Context) (workloads []*object, _ error) {
	c := in.client
	if held := in.record.Held; len(held) > 0 {
		// Whoever can edit the record must not get a ClusterRole applied by that.
		held = slices.DeleteFunc(only(held, append(workloadKinds(), cronJobKind)...), func(o *object) bool { return o.GetNamespace() != Namespace })
		if err := c.applyEach(ctx, held); err != nil {
			return nil, err
		}
		in.record.Held = nil
		if err := c.writeRecord(ctx, in.record); err != nil {
			return nil, err
		}
	}
	stored, err := c.readSecrets(ctx)
	if err != nil {
		return nil, err
	}
	for _, kind := range []preview.Kind{deploymentKind, knativeKind} {
		found, err := c.objects(ctx, kind, Namespace, partOfPrpod+",!serving.knative.dev/revision")
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, found...)
	}
	for _, o := range workloads {
		patch := &object{Object: map[string]any{}}
		stored.markRestart(o, patch)
		if err := c.merge(ctx, o, patch); err != nil {
			return nil, err
		}
	}
	return workloads, nil
}
