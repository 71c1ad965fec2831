package plan

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
)

const aStack = "stack: {manifests: {path: k8s}}"

// namespaced takes a stack as far as having its namespace.
func (s *scene) namespaced() *scene {
	s.Queue = Queue{}
	stamp := s.with(aStack).step().step().plan().Build.Namespace
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "status": map[string]any{"conditions": []any{
		map[string]any{"type": "NamespaceFinalizersRemaining", "status": "True", "message": "example.com/hold in 1 resource instances"},
	}}}}
	namespace.SetName(preview.StackNamespace(s.Ref))
	namespace.SetLabels(preview.NamespaceLabels(s.Ref))
	namespace.SetAnnotations(map[string]string{preview.AnnotationStamp: stamp.String()})
	s.Objects = append(s.Objects, preview.ReadObject(namespace))
	return s.step()
}

func TestANamespaceThatDoesNotGoIsReportedWithItsConditions(t *testing.T) {
	s := newScene(t).namespaced()
	content := s.Namespace().Content
	content.Object["metadata"].(map[string]any)["deletionTimestamp"] = s.Now.Format(time.RFC3339)
	s.Objects = []preview.Object{preview.ReadObject(content)}
	if p := s.plan(); p.Record.State != preview.Waiting || p.Build != nil || !p.NextCheck.Equal(s.Now.Add(stuckAfter)) {
		t.Errorf("at first: %s, with a check at %s", steps(p), p.NextCheck)
	}
	if record := s.wait(stuckAfter).plan().Record; record.State != preview.Failed || !strings.Contains(record.Reason.String(), "example.com/hold") {
		t.Errorf("later it is %s: %s", record.State, record.Reason.String())
	}
}

func TestAStackThatFollowsAPodIsSeededAnew(t *testing.T) {
	s := newScene(t).serving()
	s.Record.Objects.Finished = []string{"web-pr-12-seed"}
	s.Queue = Queue{}
	if finished := s.with(aStack).plan().Build.Namespace.Finished; len(finished) > 0 {
		t.Errorf("its new namespace counts %v as done", finished)
	}
}

func TestABundleThatGoesBeforeItIsNotedIsBuiltAgain(t *testing.T) {
	s := newScene(t).namespaced()
	s.Built = &Built{Record: s.Record.UID(), Order: s.Record.Wanted.Order, StackRollout: preview.StackRollout{Digest: "gone"}}
	s.Stored = map[string][]preview.Manifest{"gone": nil}
	if p := s.plan(); p.Load != "" || p.Build == nil {
		t.Errorf("it loads %q, and builds %v", p.Load, p.Build)
	}
}
