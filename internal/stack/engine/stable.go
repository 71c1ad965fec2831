package engine

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/prpod/prpod/internal/stack"
)

// This file keeps a chart's passwords and certificates the same from render to render.
//
// Neither the order of a call nor its line can tell it from the others, since a PR changes both. So a
// call is known by its places: the fields of the objects that change when it alone gets another result.

const (
	// probeTime bounds the search for places. The calls that are left then go by their order.
	probeTime = stack.MaxTime / 3
	// mostUnused is how many values are kept for a revert, beside those in use.
	mostUnused = 100
)

type renderFunc func(random template.FuncMap) ([]stack.Object, error)

// withStableValues renders a chart, whose files have the digest chart. If that fails, it still returns
// the values that were dealt, since the error may quote them.
func withStableValues(stored stack.Generated, chart string, render renderFunc) ([]stack.Object, stack.Generated, error) {
	first := &dealer{spare: stored.Values}
	objects, err := render(first.functions())
	if err != nil {
		return nil, stack.Generated{Values: first.dealt}, err
	}
	if len(first.dealt) == 0 && stored.Used == 0 {
		return objects, stored, nil
	}
	fields := fieldsOf(objects)
	if fingerprint(chart, first.dealt, fields) == stored.Fingerprint {
		return objects, stored, nil
	}

	planned, unused := match(first.dealt, findPlaces(first.dealt, fields, render), stored.Values, fields)
	if !sameValues(planned, first.dealt) {
		second := &dealer{planned: planned, spare: unused}
		if objects, err = render(second.functions()); err != nil {
			return nil, stack.Generated{Values: second.dealt}, err
		}
		planned, unused, fields = second.dealt, second.spare, fieldsOf(objects)
	}
	kept := slices.Concat(planned, unused[:min(len(unused), mostUnused)])
	return objects, stack.Generated{Fingerprint: fingerprint(chart, planned, fields), Values: kept, Used: len(planned)}, nil
}

// fingerprint stays the same while the objects have the same fields, and each value is where it was.
// Most pushes then need no search for places.
func fingerprint(chart string, dealt []stack.GeneratedValue, fields fields) string {
	parts := append(slices.Sorted(maps.Keys(fields)), chart)
	for _, value := range dealt {
		parts = append(parts, value.Call, string(value.Value))
		for _, place := range value.Places {
			parts = append(parts, fields[place])
		}
	}
	return digest(strings.Join(parts, "\n"))
}

func sameValues(a, b []stack.GeneratedValue) bool {
	return slices.EqualFunc(a, b, sameValue)
}

func sameValue(a, b stack.GeneratedValue) bool {
	return a.Call == b.Call && bytes.Equal(a.Value, b.Value)
}

// findPlaces renders once more for each call, with a new result for that call alone.
func findPlaces(dealt []stack.GeneratedValue, fields fields, render renderFunc) [][]string {
	places, start := make([][]string, len(dealt)), time.Now()
	for i := 0; i < len(dealt) && time.Since(start) < probeTime; i++ {
		// A short value can come out the same by chance, which would hide its places.
		for range 3 {
			probe := &dealer{planned: slices.Clone(dealt)}
			probe.planned[i].Value = nil
			if objects, err := render(probe.functions()); err == nil {
				places[i] = fields.changedIn(fieldsOf(objects))
			}
			if len(probe.dealt) <= i || !sameValue(probe.dealt[i], dealt[i]) {
				break
			}
		}
	}
	return places
}

// match decides which stored value each call gets, and returns those that none does.
func match(dealt []stack.GeneratedValue, places [][]string, stored []stack.GeneratedValue, fields fields) (planned, unused []stack.GeneratedValue) {
	type pair struct{ call, value, fit int }
	var pairs []pair
	for i, call := range dealt {
		for j, value := range stored {
			if fit := fitOf(value, places[i], fields); value.Call == call.Call && fit != noFit {
				pairs = append(pairs, pair{i, j, fit})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return b.fit - a.fit })

	planned, taken := make([]stack.GeneratedValue, len(dealt)), make([]bool, len(stored))
	for _, p := range pairs {
		if planned[p.call].Value == nil && !taken[p.value] {
			planned[p.call], taken[p.value] = stored[p.value], true
		}
	}
	for i, call := range dealt {
		wasStored := slices.ContainsFunc(stored, func(v stack.GeneratedValue) bool { return sameValue(v, call) })
		if planned[i].Value == nil && !wasStored {
			planned[i] = call
		}
		planned[i].Call = call.Call
		planned[i].Places = slices.Compact(slices.Sorted(slices.Values(slices.Concat(planned[i].Places, places[i]))))
	}
	for j, value := range stored {
		if !taken[j] {
			unused = append(unused, value)
		}
	}
	return planned, unused
}

// How well a stored value can suit a call, from worst to best. Each place that they share adds one.
const (
	// noFit: the value may still be the password elsewhere.
	noFit = iota
	// unusedCall: the call's result goes nowhere, as where lookup has found the Secret.
	unusedCall
	// movedValue: the value's places are gone, so its Secret or its key may have been renamed.
	movedValue
)

func fitOf(value stack.GeneratedValue, places []string, fields fields) int {
	shared := 0
	for _, place := range places {
		if slices.Contains(value.Places, place) {
			shared++
		}
	}
	switch {
	case shared > 0:
		return movedValue + shared
	case len(places) == 0:
		return unusedCall
	case slices.ContainsFunc(value.Places, fields.has):
		return noFit
	}
	return movedValue
}
