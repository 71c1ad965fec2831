package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/prpod/prpod/internal/preview"
)

const (
	mostEvents = 30
	// mostAskedAbout limits the calls in a shared namespace, where each object's events take one.
	mostAskedAbout = 6
)

// Event is one of Kubernetes' events.
type Event struct {
	UID                     string
	At                      time.Time
	Object, Reason, Message string
	Count                   int
	Warning                 bool
}

// WithoutOutput returns the message for someone who may not read logs. The node quotes what a probe or a
// hook has printed.
func (e Event) WithoutOutput() string {
	if !slices.Contains([]string{"Unhealthy", "ProbeWarning", "FailedPostStartHook", "FailedPreStopHook"}, e.Reason) {
		return e.Message
	}
	words, _, _ := strings.Cut(e.Message, ":")
	return words
}

// Events returns the latest events of a preview's parts, the newest first.
func (c *Client) Events(ctx context.Context, parts *Parts) ([]Event, error) {
	var events []Event
	for _, selector := range parts.eventSelectors() {
		var list *corev1.EventList
		err := c.withRight(ctx, parts, func() (err error) {
			list, err = c.core.Events(parts.namespace()).List(ctx, metav1.ListOptions{FieldSelector: selector, Limit: 1000})
			return err
		})
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			events = append(events, readEvent(&list.Items[i]))
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
	slices.Reverse(events) // those of one second were listed in the order in which they came
	return events[:min(len(events), mostEvents)], nil
}

// eventSelectors picks, in a shared namespace, the parts that are not ready before those that are.
func (p *Parts) eventSelectors() []string {
	if p.InStack {
		return []string{""}
	}
	var unready, ready []string
	add := func(kind, name string, isReady bool) {
		selector := fields.Set{"involvedObject.kind": kind, "involvedObject.name": name}.String()
		if isReady {
			ready = append(ready, selector)
		} else {
			unready = append(unready, selector)
		}
	}
	for _, pod := range p.Pods {
		add("Pod", pod.Name, pod.Ready || pod.Trouble.HasCode(preview.PodCompleted))
	}
	if p.lostPod != "" && !slices.ContainsFunc(p.Pods, func(pod Pod) bool { return pod.Name == p.lostPod }) {
		add("Pod", p.lostPod, false)
	}
	for _, object := range p.Objects {
		if object.Health.State != preview.Ready || object.Health.Unbound {
			add(object.Kind, object.Name, false)
		}
	}
	all := slices.Concat(unready, ready)
	return all[:min(len(all), mostAskedAbout)]
}

// readEvent takes both the old fields and those of the newer API, since reporters use either.
func readEvent(e *corev1.Event) Event {
	series := cmp.Or(e.Series, &corev1.EventSeries{})
	return Event{
		UID: string(e.UID), At: cmp.Or(series.LastObservedTime.Time, e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time),
		Object: e.InvolvedObject.Kind + " " + e.InvolvedObject.Name, Reason: e.Reason, Message: fmt.Sprintf("%.1000s", e.Message),
		Count: int(max(e.Count, series.Count, 1)), Warning: e.Type == corev1.EventTypeWarning,
	}
}
