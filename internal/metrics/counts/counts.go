// Package counts carries counts from the bridge and the functions, which cannot be scraped,
// through NATS to dispatch.
package counts

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Key is where the figures of all processes are added up. It has the format's version.
const Key = "figures.1"

// Counts is both the total and one process's addition to it.
type Counts struct {
	// Deliveries counts webhooks by result, and Repairs a resync's changes by kind.
	Deliveries map[string]uint64 `json:"deliveries,omitempty"`
	Repairs    map[string]uint64 `json:"repairs,omitempty"`
	// ToPod counts the times from an event to its Pod, by the first of [Buckets] that they fit.
	ToPod        map[string]uint64 `json:"toPod,omitempty"`
	ToPodSeconds float64           `json:"toPodSeconds,omitempty"`
	// Quota is by repository.
	Quota          map[string]Quota `json:"quota,omitempty"`
	LastGoodResync time.Time        `json:"lastGoodResync,omitzero"`
}

// Quota is what GitHub last said. It means nothing after Reset.
type Quota struct {
	Remaining int       `json:"remaining"`
	Limit     int       `json:"limit"`
	Reset     time.Time `json:"reset"`
	At        time.Time `json:"at"`
}

// Buckets are in seconds.
func Buckets() []string {
	return []string{"0.05", "0.1", "0.25", "0.5", "1", "2.5", "5", "10", "30", "60", "300"}
}

// ToPod is one time from an event to its Pod.
func ToPod(took time.Duration) Counts {
	took, bucket := max(took, 0), "+Inf"
	for _, bound := range slices.Backward(Buckets()) {
		if limit, _ := time.ParseDuration(bound + "s"); took <= limit {
			bucket = bound
		}
	}
	return Counts{ToPod: map[string]uint64{bucket: 1}, ToPodSeconds: took.Seconds()}
}

// Decode takes damaged or absent data for no figures.
func Decode(data []byte) Counts {
	var f Counts
	if json.Unmarshal(data, &f) != nil {
		return Counts{}
	}
	return f
}

func (f *Counts) add(more Counts) {
	f.Deliveries, f.Repairs, f.ToPod = sum(f.Deliveries, more.Deliveries), sum(f.Repairs, more.Repairs), sum(f.ToPod, more.ToPod)
	f.ToPodSeconds += more.ToPodSeconds
	if more.LastGoodResync.After(f.LastGoodResync) {
		f.LastGoodResync = more.LastGoodResync
	}
	newest := map[string]Quota{}
	maps.Copy(newest, f.Quota)
	for name, quota := range more.Quota {
		if quota.At.After(newest[name].At) {
			newest[name] = quota
		}
	}
	f.Quota = newest
}

func sum(a, b map[string]uint64) map[string]uint64 {
	if a == nil {
		return maps.Clone(b)
	}
	for key, count := range b {
		a[key] += count
	}
	return a
}
