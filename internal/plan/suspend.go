package plan

import (
	"slices"

	"github.com/prpod/prpod/internal/preview"
)

// suspendable lists the objects that sleep and wake may change. They go by what is in the cluster and not
// by the bundle, since after a failed migration the workloads are still an earlier commit's.
func (p *planner) suspendable() []preview.Object {
	return without(p.in.Objects, func(object preview.Object) bool {
		return !object.Active && !object.Suspension.Suspended || object.Terminating || object.HasOtherOwner || p.isDoomed(object)
	})
}

func isWorkload(key preview.Key) bool {
	return key.Is(preview.Deployment, preview.StatefulSet, preview.DaemonSet, preview.ReplicaSet, preview.BarePod)
}

func (p *planner) readyWorkloads() (names []string) {
	for _, object := range p.suspendable() {
		if isWorkload(object.Key) && object.Active && object.Health.State == preview.Ready {
			names = append(names, object.String())
		}
	}
	return names
}

// planSuspends takes the workloads last, or an autoscaler could bring them back.
func (p *planner) planSuspends() {
	objects := p.suspendable()
	for _, workloads := range []bool{false, true} {
		for _, object := range objects {
			switch {
			case !object.Active, isWorkload(object.Key) != workloads:
			case object.Is(preview.BarePod):
				p.plan.Prune = append(p.plan.Prune, object)
			default:
				p.addSleepStep(Suspend, object)
			}
		}
	}
}

// pruneFinishedPods deletes the Pods of a stack's Jobs that have succeeded. The Job itself shows that
// it has run. The Pod of one that has failed stays, for its log.
func (p *planner) pruneFinishedPods() {
	for _, job := range p.in.Objects {
		if !job.InStack || !job.Is(preview.Job) || job.Health.State != preview.Ready {
			continue
		}
		pods, _ := p.inspect(preview.Manifest{Key: job.Key, Content: job.Content})
		for _, pod := range pods {
			object := preview.Object{
				Key: preview.Key{GroupKind: preview.BarePod, Name: pod.Name}, APIVersion: "v1", Namespace: pod.Namespace,
				UID: pod.UID, ResourceVersion: pod.ResourceVersion, InStack: true,
			}
			object.Content = object.Identity()
			p.plan.Prune = append(p.plan.Prune, object)
		}
	}
}

// resumes reports whether this plan resumes an object. No other step may be about it then.
func (p *planner) resumes(object preview.Object) bool {
	return slices.ContainsFunc(p.plan.Apply, func(step ObjectStep) bool { return step.Verb == Resume && step.Key == object.Key })
}

func (p *planner) planResumes() {
	sleep := p.record.Sleep
	for _, object := range p.suspendable() {
		if object.Suspension.Suspended || sleep.Phase == preview.Waking && object.Suspension.Generation < sleep.Generation {
			p.addSleepStep(Resume, object)
		}
	}
}

func (p *planner) isResuming() bool {
	return slices.ContainsFunc(p.plan.Apply, func(step ObjectStep) bool { return step.Verb == Resume })
}

func (p *planner) addSleepStep(verb Verb, object preview.Object) {
	step := ObjectStep{Verb: verb, Key: object.Key, InStack: object.InStack, ref: p.in.Ref, live: &object, stamp: preview.Stamp{Generation: p.record.Generation}}
	if !slices.ContainsFunc(p.in.Answers, func(answer Answer) bool { return answer.Step == step.ID(p.record) }) {
		p.plan.Apply = append(p.plan.Apply, step)
	}
}
