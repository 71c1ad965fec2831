package pages

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/inspect"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report/text"
)

const (
	// lookLife is a little less than the time between a page's updates.
	lookLife = 1500 * time.Millisecond
	// lookTimeout lets the rest of the page be shown while the API server hangs.
	lookTimeout = 3 * time.Second
)

// look is one reading of a preview's parts and events.
type look struct {
	once                sync.Once
	parts               *inspect.Parts
	events              []inspect.Event
	partsErr, eventsErr error
}

// look reads again as soon as the record has changed, so that a failure is never shown beside older parts.
func (v *visit) look(s subject) *look {
	type key struct {
		ref     preview.Ref
		version string
	}
	k := key{s.Ref, s.Record.Version()}
	found, ok := v.looks.Get(k)
	if !ok {
		found = &look{}
		v.looks.Add(k, found, lookLife)
	}
	l := found.(*look)
	l.once.Do(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(v.r.Context()), lookTimeout)
		defer cancel()
		l.parts, l.partsErr = v.Inspector.Parts(ctx, s.Ref, s.Record)
		l.events, l.eventsErr = v.Inspector.Events(ctx, l.parts)
		if err := cmp.Or(l.partsErr, l.eventsErr); err != nil {
			v.Log.Debug("not all of a preview could be read", "preview", s.Ref.Name(), "error", cluster.Explain(err))
		}
	})
	return l
}

// parts is the lower half of a preview's page.
type parts struct {
	Objects []object
	// Others names the objects that have no health, such as a stack's ConfigMaps.
	Others []string
	Events []event
	// These say why a list may be short.
	ObjectsProblem, EventsProblem string
}

type object struct {
	Kind, Name string
	// State is a class of the style sheet, and Health the word for it.
	State        preview.State
	Health, Note string
}

type event struct {
	inspect.Event
	When moment
}

func partsOf(l *look, mayReadLogs bool) (p parts) {
	for _, pod := range l.parts.Pods {
		p.Objects = append(p.Objects, objectOfPod(pod))
	}
	for _, o := range l.parts.Objects {
		if o.Health.State == "" {
			p.Others = append(p.Others, o.String())
		} else {
			p.Objects = append(p.Objects, objectOf(o))
		}
	}
	rank := map[preview.State]int{preview.Failed: -2, preview.Starting: -1}
	slices.SortStableFunc(p.Objects, func(a, b object) int { return rank[a.State] - rank[b.State] })
	for _, e := range l.events {
		if !mayReadLogs {
			e.Message = e.WithoutOutput()
		}
		p.Events = append(p.Events, event{e, moment{e.At}})
	}
	if l.partsErr != nil {
		p.ObjectsProblem = "Not all objects could be read. " + causeOf(l.partsErr)
	}
	if l.eventsErr != nil {
		p.EventsProblem = "The events could not be read. " + causeOf(l.eventsErr)
	}
	return p
}

func objectOfPod(pod inspect.Pod) object {
	o := object{Kind: "Pod", Name: pod.Name, State: preview.Starting, Health: "starting"}
	var notes []string
	switch {
	case pod.Terminating:
		o.State, o.Health = preview.Ending, "ending"
	case pod.Ready:
		o.State, o.Health = preview.Ready, "ready"
	case pod.Trouble.HasCode(preview.PodCompleted):
		o.State, o.Health = preview.Ready, "finished"
	case !pod.Trouble.IsZero():
		o.State, o.Health, notes = preview.Failed, "failed", []string{pod.Trouble.String()}
	}
	restarts := 0
	for _, container := range pod.Containers {
		restarts += container.Restarts
	}
	if restarts > 0 {
		notes = append(notes, text.Count(restarts, "restart"))
	}
	if pod.SHA != "" {
		notes = append(notes, "commit "+preview.Short(pod.SHA))
	}
	o.Note = strings.Join(notes, " · ")
	return o
}

func objectOf(from preview.Object) object {
	health := from.Health
	o := object{Kind: from.Kind, Name: from.Name, State: health.State, Health: string(health.State), Note: cmp.Or(health.Reason.Private(), health.Reason.Public())}
	switch {
	case from.Terminating:
		o.State, o.Health = preview.Ending, "ending"
	case from.Is(preview.Job) && health.State == preview.Ready:
		o.Health = "finished"
	case from.Is(preview.Job) && health.State == preview.Starting:
		o.Health = "running"
	case from.Is(preview.Deployment, preview.StatefulSet, preview.ReplicaSet) && from.Replicas == 0:
		o.State, o.Health = preview.Asleep, "at zero"
	}
	return o
}
