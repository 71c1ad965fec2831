// Package counts carries counts from the bridge and the functions, which cannot be scraped,
// through NATS to dispatch.
package counts

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Key is the cache key under which the counts of all processes are added up. It ends with the
// format's version.
const Key = "figures.1"

// Counts holds either the totals of all processes, or what one process adds to them.
type Counts struct {
	// Deliveries counts webhooks by result, and Repairs a resync's changes by kind.
	Deliveries map[string]uint64 `json:"deliveries,omitempty"`
	Repairs    map[string]uint64 `json:"repairs,omitempty"`
	// ToPod counts the times from an event to its Pod. Each is counted under the first of [Buckets]
	// that it fits.
	ToPod        map[string]uint64 `json:"toPod,omitempty"`
	ToPodSeconds float64           `json:"toPodSeconds,omitempty"`
	// Quota is keyed by repository.
	Quota          map[string]Quota `json:"quota,omitempty"`
	LastGoodResync time.Time        `json:"lastGoodResync,omitzero"`
}

// Quota is the rate limit that GitHub last reported. It is out of date after Reset.
type Quota struct {
	Remaining int       `json:"remaining"`
	Limit     int       `json:"limit"`
	Reset     time.Time `json:"reset"`
	At        time.Time `json:"at"`
}

// Buckets returns the upper bounds of the ToPod histogram, in seconds.
func Buckets() []string {
	return []string{"0.05", "0.1", "0.25", "0.5", "1", "2.5", "5", "10", "30", "60", "300"}
}

// ToPod returns the Counts for one measured time from an event to its Pod.
func ToPod(took time.Duration) Counts {
	took = max(took, 0)
	bucket := "+Inf"
	for _, bound := range slices.Backward(Buckets()) {
		if limit, _ := time.ParseDuration(bound + "s"); took <= limit {
			bucket = bound
		}
	}
	return Counts{ToPod: map[string]uint64{bucket: 1}, ToPodSeconds: took.Seconds()}
}

// Decode decodes stored counts. Damaged or missing data gives empty counts.
func Decode(data []byte) Counts {
	var c Counts
	if json.Unmarshal(data, &c) != nil {
		return Counts{}
	}
	return c
}

func (c *Counts) add(more Counts) {
	c.Deliveries = sum(c.Deliveries, more.Deliveries)
	c.Repairs = sum(c.Repairs, more.Repairs)
	c.ToPod = sum(c.ToPod, more.ToPod)
	c.ToPodSeconds += more.ToPodSeconds
	if more.LastGoodResync.After(c.LastGoodResync) {
		c.LastGoodResync = more.LastGoodResync
	}
	newest := map[string]Quota{}
	maps.Copy(newest, c.Quota)
	for name, quota := range more.Quota {
		if quota.At.After(newest[name].At) {
			newest[name] = quota
		}
	}
	c.Quota = newest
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
