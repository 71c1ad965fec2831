// Package inspect reads what a person needs in order to see why a preview is broken: its objects, its
// containers, their events and their logs. It reads on demand, and keeps nothing.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// Client is safe for concurrent use.
type Client struct {
	// Enters lets the client give its own account the right to read a stack, when it finds that it lacks that.
	Enters bool

	core  *cluster.Core
	store *store.Client
}

// New does not contact the cluster.
func New(core *cluster.Core, client *store.Client) *Client { return &Client{core: core, store: client} }

// Parts is what a preview has in the cluster.
type Parts struct {
	Ref preview.Ref
	// InStack is true if the parts are in the namespace of a stack.
	InStack bool
	// Objects leaves out the Pods. An object of a kind that is not read has no Health.
	Objects []preview.Object
	// Pods has the newest first.
	Pods []Pod

	// lostPod names the Pod that the wanted one has replaced after a failure, or is "".
	lostPod string
}

func (p *Parts) namespace() string {
	if p.InStack {
		return preview.StackNamespace(p.Ref)
	}
	return p.Ref.Namespace
}

// Parts reads a preview's objects and Pods. With an error, it still returns what it could read.
func (c *Client) Parts(ctx context.Context, ref preview.Ref, record *preview.Record) (*Parts, error) {
	// A namespace that merely has the stack's name may be anyone's.
	parts := &Parts{Ref: ref, InStack: record.Stack.InUse}
	read := c.readBesideRecord
	if parts.InStack {
		read = c.readStack
	}
	err := c.withRight(ctx, parts, func() error {
		parts.Objects, parts.Pods = nil, nil
		return read(ctx, parts, record)
	})
	parts.noteWanted(record)
	slices.SortFunc(parts.Objects, func(a, b preview.Object) int { return strings.Compare(a.String(), b.String()) })
	slices.SortFunc(parts.Pods, func(a, b Pod) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), b.Generation-a.Generation, strings.Compare(a.Name, b.Name))
	})
	return parts, err
}

func (p *Parts) noteWanted(record *preview.Record) {
	wanted := record.Wanted
	for i, pod := range p.Pods {
		p.Pods[i].Wanted = record.IsPodOf(wanted, pod.Pod)
	}
	if wanted != nil && !wanted.IsStack() && wanted.Failures > 0 {
		p.lostPod = record.PodName(&preview.Rollout{Generation: wanted.Generation - 1, Recreate: wanted.Recreate})
	}
}

// withRight calls read again once the client has entered the stack, if it was refused there.
func (c *Client) withRight(ctx context.Context, parts *Parts, read func() error) error {
	err := read()
	if !c.Enters || !parts.InStack || !cluster.LacksRight(err) {
		return err
	}
	return c.store.EnterToRead(ctx, parts.Ref, read)
}

// readStack takes every Pod in the namespace, so also those that an operator has made.
func (c *Client) readStack(ctx context.Context, parts *Parts, record *preview.Record) error {
	pods, err := c.core.Pods(parts.namespace()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var kinds []preview.Kind
	for _, resource := range stack.Watched() {
		if preview.HasKind(record.Stack.Kinds, resource.GroupKind()) {
			kinds = append(kinds, resource.Kind)
		}
	}
	err = c.readObjects(ctx, parts, kinds, preview.StackSelector(parts.Ref.Instance))
	parts.addPods(pods.Items)
	if record.Wanted.IsStack() {
		for _, manifest := range record.Wanted.Stack.Outline {
			if !preview.HasKind(kinds, manifest.GroupKind) {
				parts.Objects = append(parts.Objects, preview.Object{Key: manifest.Key})
			}
		}
	}
	return err
}

// readBesideRecord is for a namespace that many previews share. The Pods of a preview's workloads lack
// its labels, and are known by their owners.
func (c *Client) readBesideRecord(ctx context.Context, parts *Parts, record *preview.Record) error {
	ours := labels.FormatLabels(parts.Ref.Labels())
	pods, podsErr := c.core.Pods(parts.namespace()).List(ctx, metav1.ListOptions{LabelSelector: ours})
	errs := []error{podsErr, c.readObjects(ctx, parts, record.Objects.Kinds, ours+","+preview.LabelResource)}
	parts.addPods(pods.Items)
	for _, object := range parts.Objects {
		run, err := c.podsOf(ctx, object)
		parts.addPods(run)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (c *Client) readObjects(ctx context.Context, parts *Parts, kinds []preview.Kind, selector string) error {
	var errs []error
	for _, kind := range kinds {
		if kind.GroupKind() == preview.BarePod {
			continue
		}
		items, err := c.store.Objects(ctx, parts.namespace(), kind, selector)
		errs = append(errs, err)
		for i := range items {
			parts.Objects = append(parts.Objects, preview.ReadObject(&items[i]))
		}
	}
	return errors.Join(errs...)
}

// scheduledAt ends the name of a CronJob's Job. It is in minutes since 1970.
var scheduledAt = regexp.MustCompile(`-\d{8}$`)

func (c *Client) podsOf(ctx context.Context, object preview.Object) ([]corev1.Pod, error) {
	switch {
	case object.Is(preview.Deployment, preview.StatefulSet, preview.DaemonSet, preview.ReplicaSet, preview.Job):
		return c.store.WorkloadPods(ctx, preview.Manifest{Key: object.Key, Content: object.Content})
	case object.Is(preview.CronJob):
		pods, err := c.core.Pods(object.Namespace).List(ctx, metav1.ListOptions{LabelSelector: batchv1.JobNameLabel})
		return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !isRunBy(&pod, object.Key) }), err
	}
	return nil, nil
}

func isRunBy(pod *corev1.Pod, workload preview.Key) bool {
	if job := pod.Labels[batchv1.JobNameLabel]; workload.Is(preview.CronJob) {
		return job != workload.Name && scheduledAt.ReplaceAllString(job, "") == workload.Name
	}
	return preview.IsRunBy(pod, workload)
}

func (p *Parts) addPods(pods []corev1.Pod) {
	for i := range pods {
		if slices.ContainsFunc(p.Pods, func(known Pod) bool { return known.UID == pods[i].UID }) {
			continue
		}
		pod := readPod(&pods[i])
		if at := slices.IndexFunc(p.Objects, func(object preview.Object) bool { return isRunBy(&pods[i], object.Key) }); at >= 0 {
			owner := p.Objects[at]
			pod.Owner, pod.Retried = owner.String(), pod.hasFailed() && owner.Is(preview.Job) && owner.Health.State == preview.Ready
		}
		p.Pods = append(p.Pods, pod)
	}
}
