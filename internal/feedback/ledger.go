package feedback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/pkg/kube"
)

const (
	ledgerVersion = 1
	ledgerKey     = "feedback.json"

	// GitHub allows 80 new contents a minute and 500 an hour. A write is counted up to
	// inFlight before it lands, so each window is that much longer.
	perMinute = 70
	perHour   = 450
	inFlight  = 20 * time.Second
	// reserve is the part of the hour that a backlog leaves for what happens now.
	reserve = 100
	// perPR keeps one flapping Pod, or one stranger's commands, from using the whole hour.
	perPR = 150
)

// ledger is what all the copies of the functions must agree on. It is one ConfigMap, since
// GitHub's limits are the credential's, and since NATS may be away.
type ledger struct {
	Version int `json:"version"`
	// Writes holds the last hour's.
	Writes []spent `json:"writes,omitempty"`
	// Claims is by "owner/name#12". One that has run out marks work that was left half done.
	Claims map[string]claim `json:"claims,omitempty"`
	// Denied maps a repository and a permission to when it is tried again.
	Denied map[string]time.Time `json:"denied,omitempty"`
}

type spent struct {
	At int64  `json:"at"`
	PR string `json:"pr"`
}

// claim keeps other copies from a PR. After a failure it is also the back-off.
type claim struct {
	Until    time.Time `json:"until"`
	Failures int       `json:"failures,omitempty"`
}

// ErrBudget means that GitHub's limits leave no room for another write yet.
var ErrBudget = errors.New("feedback waits for GitHub's limit on new content")

func (l *ledger) room(now time.Time, pr PR, backlog bool) error {
	l.Writes = slices.DeleteFunc(l.Writes, func(w spent) bool { return w.At < now.Add(-time.Hour-inFlight).Unix() })
	minute, own := 0, 0
	for _, w := range l.Writes {
		if w.At >= now.Add(-time.Minute-inFlight).Unix() {
			minute++
		}
		if w.PR == pr.String() {
			own++
		}
	}
	switch hour := len(l.Writes); {
	case minute >= perMinute, hour >= perHour, backlog && hour >= perHour-reserve:
		return ErrBudget
	case own >= perPR:
		return errOwnShare
	}
	return nil
}

var errOwnShare = errors.New("the PR has used its share of the hour's writes")

func (l *ledger) spend(now time.Time, pr PR, backlog bool) error {
	err := l.room(now, pr, backlog)
	l.Writes = append(l.Writes, spent{At: now.Unix(), PR: pr.String()})
	return err
}

// errUnchanged is an edit's way to read the ledger and leave it as it is.
var errUnchanged = errors.New("the ledger needs no change")

// edit writes the ledger, unless change returns an error.
func (r *Reporter) edit(ctx context.Context, cfg *config.Config, change func(*ledger) error) error {
	r.mu.Lock() // spares this process's own goroutines the conflicts
	defer r.mu.Unlock()
	for {
		object, err := r.findLedger(ctx, cfg)
		if err != nil {
			return fmt.Errorf("reading the feedback's ledger: %w", cluster.Explain(err))
		}
		l, err := decodeLedger(object)
		if err == nil {
			err = change(l)
		}
		if errors.Is(err, errUnchanged) {
			return nil
		} else if err != nil {
			return err
		}
		switch err := r.writeLedger(ctx, cfg, l, object); {
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
			time.Sleep(rand.N(20 * time.Millisecond)) //nolint:gosec // jitter
		case err != nil:
			return fmt.Errorf("writing the feedback's ledger: %w", cluster.Explain(err))
		default:
			return nil
		}
	}
}

// findLedger looks in each of the apps' namespaces, and returns one with no namespace if it
// has yet to be made. A namespace that is missing thus holds up no other app.
func (r *Reporter) findLedger(ctx context.Context, cfg *config.Config) (*corev1.ConfigMap, error) {
	name, ours := "prpod-"+cfg.Instance+"-feedback", labels.Set{kube.LabelManagedBy: kube.ManagedBy, kube.LabelInstance: cfg.Instance}
	for _, namespace := range cfg.Namespaces() {
		switch object, err := r.Core.ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		case err == nil && !ours.AsSelector().Matches(labels.Set(object.Labels)):
			return nil, fmt.Errorf("ConfigMap %s/%s: %w", namespace, name, kube.ErrNameTaken)
		default:
			return object, err
		}
	}
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: ours}}, nil
}

// decodeLedger starts afresh from one that is damaged.
func decodeLedger(object *corev1.ConfigMap) (*ledger, error) {
	var stored ledger
	if err := json.Unmarshal([]byte(object.Data[ledgerKey]), &stored); stored.Version > ledgerVersion {
		return nil, fmt.Errorf("%s/%s has format %d, and this prpod reads up to %d: upgrade prpod", object.Namespace, object.Name, stored.Version, ledgerVersion)
	} else if err != nil {
		stored = ledger{}
	}
	l := &ledger{Version: ledgerVersion, Writes: stored.Writes, Claims: map[string]claim{}, Denied: map[string]time.Time{}}
	maps.Copy(l.Claims, stored.Claims)
	maps.Copy(l.Denied, stored.Denied)
	return l, nil
}

func (r *Reporter) writeLedger(ctx context.Context, cfg *config.Config, l *ledger, object *corev1.ConfigMap) error {
	data, _ := json.Marshal(l) // plain fields always encode
	object.Data, object.ManagedFields = map[string]string{ledgerKey: string(data)}, nil
	if object.Namespace != "" {
		_, err := r.Core.ConfigMaps(object.Namespace).Update(ctx, object, metav1.UpdateOptions{})
		return err
	}
	err := errors.New("the configuration has no app, and so no namespace for it")
	for _, namespace := range cfg.Namespaces() {
		if _, err = r.Core.ConfigMaps(namespace).Create(ctx, object, metav1.CreateOptions{}); !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			break
		}
	}
	return err
}
