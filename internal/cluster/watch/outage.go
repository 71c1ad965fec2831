package watch

import "time"

// StaleSince returns since when the index has not heard from the API server about one of its namespaces.
// It is zero while all of them are being watched.
func (x *Index) StaleSince(namespaces []string) (since time.Time) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, namespace := range namespaces {
		w := x.watches[scope{instance: x.snapshot.Load().Config.Instance, namespace: namespace}]
		if w != nil && w.records.isFailing() && (since.IsZero() || w.records.failingSince.Before(since)) {
			since = w.records.failingSince
		}
	}
	return since
}
