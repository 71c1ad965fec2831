package feedback

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/test/release"
)

func TestAReleasedLedgerOpensWhole(t *testing.T) {
	for _, released := range release.All() {
		stored := released.Stored(t).Ledger
		l, err := decodeLedger(&corev1.ConfigMap{Data: map[string]string{ledgerKey: stored}})
		if err != nil || len(l.Writes) == 0 {
			t.Fatalf("%s: got %+v, %v", released, l, err)
		}
		if got, err := json.Marshal(l); err != nil || string(got) != stored {
			t.Errorf("%s: %s comes back as %s, %v", released, stored, got, err)
		}
	}
}

func TestAReleasedCommentIsKnownAsOurs(t *testing.T) {
	for _, released := range release.All() {
		for pr, body := range released.Stored(t).Comments {
			if first, _, _ := strings.Cut(body, "\n"); first != marker("default") {
				t.Errorf("%s: the comment on %s starts with %q", released, pr, first)
			}
		}
	}
}
