package watch

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
)

var ref = preview.Ref{Instance: "default", Namespace: "previews", App: "web", Number: 1}

func TestANewListNeverLeavesAPreviewWithoutItsPod(t *testing.T) {
	x := New(nil, nil, slog.New(slog.DiscardHandler))
	pods := &store{ctx: t.Context(), index: x, scope: scopeOf(ref), listed: func() {}, known: map[string]*summary{}}
	list := func(generation int) {
		_ = pods.Replace([]any{&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: fmt.Sprint("pod-", generation), Labels: ref.Labels()}}}, "")
	}
	list(0)
	var lists sync.WaitGroup
	defer lists.Wait()
	lists.Go(func() {
		for generation := range 20_000 {
			list(generation + 1)
		}
	})
	for {
		observed, _ := x.Get(ref)
		if len(observed.Pods) != 1 {
			t.Fatalf("a reader saw %d Pods", len(observed.Pods))
		}
		if observed.Pods[0].Name == "pod-20000" {
			return
		}
	}
}

// A read that began earlier could name the very Pod that the caller has just found gone.
func TestARereadDoesNotShareAReadThatHasBegun(t *testing.T) {
	var reads atomic.Int32
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if !strings.HasSuffix(r.URL.Path, "/pods") {
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "ConfigMapList"}`)
			return
		}
		read := reads.Add(1)
		if read == 1 {
			<-release
		}
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "pod-%d"}}]}`, read)
	}))
	defer server.Close()
	defer close(release)
	core, err := cluster.NewCore(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	x := New(core, nil, slog.New(slog.DiscardHandler))

	go x.Reread(t.Context(), ref) //nolint:errcheck // it is held up until the test ends
	await.True(t, "the first read to begin", func() bool { return reads.Load() == 1 })
	if observed, err := x.Reread(t.Context(), ref); err != nil || observed.Pods[0].Name != "pod-2" {
		t.Errorf("got %+v, %v", observed, err)
	}
}
