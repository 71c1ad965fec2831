package install

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/report/text"
)

// poll checks twice a second. It reports false if the time runs out.
func poll(ctx context.Context, limit time.Duration, check func() (bool, error)) (done bool, _ error) {
	err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, limit, true, func(context.Context) (bool, error) { return check() })
	if wait.Interrupted(err) {
		return false, ctx.Err()
	}
	return err == nil, err
}

// awaitReady waits for the workloads among some objects. With no timeout it returns at once.
func (c *client) awaitReady(ctx context.Context, out io.Writer, objects []*object, timeout time.Duration) error {
	if timeout == 0 {
		return nil
	}
	for _, o := range only(objects, workloadKinds()...) {
		why := c.whyNotReady(ctx, o)
		if why == "" {
			continue
		}
		fmt.Fprintf(out, "Waiting for the %s…\n", nameOf(o))
		done, err := poll(ctx, timeout, func() (bool, error) {
			why = c.whyNotReady(ctx, o)
			return why == "", nil
		})
		if err != nil {
			return fmt.Errorf("%w: run this again to finish", err)
		}
		if !done {
			return fmt.Errorf("the %s is not ready after %s: %s%s\n`kubectl -n %s describe pod NAME` and the Pod's log say more. Fix that, and run this again",
				nameOf(o), timeout, text.Line(why), c.podTroubles(ctx), Namespace)
		}
	}
	return nil
}

// knativeService has the fields that tell whether the newest revision serves.
type knativeService struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		URL                string             `json:"url"`
		ObservedGeneration int64              `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// whyNotReady returns "" for a workload that is ready. A read that fails is a reason too, since the next may work.
func (c *client) whyNotReady(ctx context.Context, o *object) string {
	if is(o, knativeKind) { // kstatus takes one that has no status yet for ready
		service, err := get[knativeService](ctx, c, knativeKind, o.GetNamespace(), o.GetName())
		if service == nil {
			return whyUnread(err)
		}
		ready := meta.FindStatusCondition(service.Status.Conditions, "Ready")
		if ready == nil || service.Status.ObservedGeneration != service.Generation {
			return "Knative Serving has not looked at it"
		}
		if ready.Status == metav1.ConditionTrue {
			return ""
		}
		return cmp.Or(ready.Message, ready.Reason, "its newest revision is starting")
	}
	live, err := get[object](ctx, c, kindOf(o), o.GetNamespace(), o.GetName())
	if live == nil {
		return whyUnread(err)
	}
	switch result, err := status.Compute(live); {
	case err != nil:
		return err.Error()
	case result.Status != status.CurrentStatus:
		return cmp.Or(result.Message, string(result.Status))
	}
	return ""
}

func whyUnread(err error) string {
	if err == nil {
		return "it has been deleted"
	}
	return cluster.ExplainToPerson(err).Error()
}

// podTroubles has a line for each Pod that cannot be placed or started.
func (c *client) podTroubles(ctx context.Context) string {
	var lines strings.Builder
	pods, _ := c.Pods(Namespace).List(ctx, metav1.ListOptions{}) // it only adds to a message
	for _, pod := range pods.Items {
		why := ""
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				why = condition.Message
			}
		}
		for _, container := range pod.Status.ContainerStatuses {
			if waiting := container.State.Waiting; waiting != nil {
				why = strings.TrimSpace(waiting.Reason + " " + waiting.Message)
			}
		}
		if why != "" {
			fmt.Fprintf(&lines, "\nPod %s: %.300s", pod.Name, text.Line(why))
		}
	}
	return lines.String()
}
