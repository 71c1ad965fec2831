package preview

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func holding(data string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web-pr-12", UID: "a-uid"}, Data: map[string]string{recordKey: data}}
}

func open(t *testing.T, file string) (record *Record, stored []byte) {
	t.Helper()
	stored, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	record, err = DecodeRecord(holding(string(stored)))
	if err != nil || record.Blank() {
		t.Fatalf("%s does not open: %v", file, err)
	}
	return record, stored
}

func wantEncoding(t *testing.T, record *Record, want []byte) {
	t.Helper()
	object, err := record.Encode(Ref{})
	var before, after any
	if err != nil || json.Unmarshal(want, &before) != nil || json.Unmarshal([]byte(object.Data[recordKey]), &after) != nil || !reflect.DeepEqual(before, after) {
		t.Errorf("it comes back as %s, %v", object.Data[recordKey], err)
	}
}

// The files stand for what released versions have written. Never edit them: add one per format.
func TestAFormat1RecordOpensWhole(t *testing.T) {
	record, _ := open(t, "record-1.json")
	_, migrated := open(t, "record-1-migrated.json")
	wantEncoding(t, record, migrated)
	if names := record.PodNames(); !reflect.DeepEqual(names, []string{"web-pr-12-811b16-4", "web-pr-12"}) {
		t.Errorf("its Pods would be looked for as %v", names)
	}
}

func TestAFormat2RecordOpensWhole(t *testing.T) {
	record, stored := open(t, "record-2.json")
	wantEncoding(t, record, stored)
}

func TestEverySentenceOfFormat1GetsItsCodeAndReadsTheSame(t *testing.T) {
	for code := range wordings {
		reason := Reason{Code: code, Value: "a value", Detail: "a detail: with a colon"}
		if got := parseReason(reason.String()); got.Code != code || got.String() != reason.String() {
			t.Errorf("%q gives %#v", reason, got)
		}
	}
}

func TestAFormat1StampOpensWhole(t *testing.T) {
	const stored = `{"version":1,"generation":3,"comment":7,"repository":"acme/web","updatedAt":"2026-01-02T00:00:00Z","spec":"0123","once":"seed","claim":"data","finished":["seed"]}`
	if stamp, ok := parseStamp(stored); !ok || stamp.String() != stored {
		t.Errorf("it comes back as %s, %t", stamp, ok)
	}
	for _, damaged := range []string{"{oops", `{"version":2}`} {
		if _, ok := parseStamp(damaged); ok {
			t.Errorf("%s opens", damaged)
		}
	}
}

func TestAFormat1PodOpensWhole(t *testing.T) {
	got := ReadPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Labels: map[string]string{"prpod/sha": "abc"},
		Annotations: map[string]string{
			"prpod/format": "1", "prpod/repository": "acme/web", "prpod/record": "a-uid",
			"prpod/generation": "4", "prpod/rollout": "3", "prpod/port": "8080", "prpod/protocol": "h2c",
		},
	}})
	if want := (Pod{Repository: "acme/web", SHA: "abc", RecordUID: "a-uid", Generation: 4, Order: 3, Port: 8080, H2C: true}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestRecordsThatCannotBeUsed(t *testing.T) {
	for _, data := range []string{"", "{oops", `{"version":1,"generation":"x"}`, `{"version":2,"status":7}`, `{"version":1,"state":"ready","pull":{"repository":"acme/web"}}`} {
		if record, err := DecodeRecord(holding(data)); err != nil || !record.Blank() {
			t.Errorf("%q gives %+v, %v", data, record, err)
		}
	}
	if _, err := DecodeRecord(holding(`{"version":3,"status":7}`)); err == nil || !strings.Contains(err.Error(), "upgrade prpod") {
		t.Errorf("a later format gives %v", err)
	}
}

func TestTroubleReadsTheSameThroughEveryPhase(t *testing.T) {
	waiting := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
	exited := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 3, Message: "a log line"}}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	for want, phases := range map[string][]corev1.ContainerStatus{
		"":                                  {{State: waiting("ContainerCreating")}, {State: running}, {State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}},
		"its image cannot be pulled: web:1": {{State: waiting("ErrImagePull")}, {State: waiting("ImagePullBackOff")}},
		"a container is crashing with exit code 3: web": {
			{State: exited}, {State: waiting("CrashLoopBackOff"), LastTerminationState: exited}, {State: running, LastTerminationState: exited},
		},
	} {
		for _, status := range phases {
			status.Name, status.Image = "web", "web:1"
			if got := trouble(corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}}).String(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}
