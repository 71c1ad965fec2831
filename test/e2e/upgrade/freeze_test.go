package upgrade

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/pkg/events"
	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/release"
)

var freeze = flag.String("freeze", "", "write what this checkout stores and offers into test/release, under this name")

// TestFreeze is run once for each release.
func TestFreeze(t *testing.T) {
	if *freeze == "" {
		t.Skip("it runs only with -freeze")
	}
	s := newScene(rig.NewAlone(t, rig.WithControllers))
	s.InstallStandalone()
	storedEvents := s.listenForEvents(s.StartNATS(1).JetStream().Conn())
	s.Installation = s.Serve()
	s.makeEveryState()

	dir := filepath.Join("../../release/testdata", *freeze)
	s.Must(os.MkdirAll(dir, 0o755))
	write := func(name string, data []byte, err error) {
		s.Must(err)
		s.Must(os.WriteFile(filepath.Join(dir, name), append(data, '\n'), 0o644))
	}
	stored := s.stored()
	stored.Events = storedEvents()
	data, err := json.MarshalIndent(stored, "", " ")
	write("stored.json", data, err)
	data, err = json.MarshalIndent(s.examples(), "", " ")
	write("examples.json", data, err)
	write("offered.txt", []byte(strings.Join(offered(s.Installation), "\n")), nil)
}

// listenForEvents keeps the first event of each subject.
func (s *scene) listenForEvents(conn *nats.Conn) (stored func() []release.Event) {
	var mu sync.Mutex
	first := map[string]*nats.Msg{}
	_, err := conn.Subscribe(events.SubjectPrefix+">", func(msg *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		if first[msg.Subject] == nil {
			first[msg.Subject] = msg
		}
	})
	s.Must(err)
	return func() (all []release.Event) {
		mu.Lock()
		defer mu.Unlock()
		for _, subject := range slices.Sorted(maps.Keys(first)) {
			msg := first[subject]
			e, err := event.FromMessage(subject, msg.Header, msg.Data)
			s.Must(err)
			function, err := event.Route(e)
			s.Must(err)
			h, _ := event.Read(e) // a resync names no PR
			all = append(all, release.Event{
				Subject: subject, Header: msg.Header, Data: string(msg.Data), Function: string(function), Repository: string(h.Repository), Number: h.Number,
			})
		}
		return all
	}
}

func (s *scene) stored() release.Stored {
	stored := release.Stored{At: time.Now().UTC(), Configuration: s.configuration, Records: s.records(), Comments: map[string]string{}}
	for i := range stored.Records {
		stored.Records[i].ManagedFields = nil
		pull := s.Record(stored.Records[i].Name).Pull
		_, name := pull.Repository.Split()
		for _, comment := range s.repositories[name].Comments(pull.Number, fakegithub.TokenUser) {
			stored.Comments[fmt.Sprint(pull.Repository, "#", pull.Number)] = comment.Body
		}
	}
	for _, pod := range s.allPods() {
		if pod.Labels[kube.LabelSHA] != "" {
			pod.ManagedFields = nil
			stored.Pods = append(stored.Pods, pod)
		}
	}

	// One more write, since the ledger has just been emptied.
	s.Deliver(s.Web.Push(1))
	s.AwaitComment(1, "| web | Ready |", rig.Short(s.Web.Heads()[1]))
	ledger, err := s.Plane.ConfigMaps(s.Namespace).Get(s.Context(), "prpod-default-feedback", metav1.GetOptions{})
	s.Must(err)
	stored.Ledger = ledger.Data["feedback.json"]
	status, err := filepath.Glob(s.File("data/*.json"))
	if err != nil || len(status) != 1 {
		s.Fatalf("the status is among %v, %v", status, err)
	}
	stored.Status = s.Read(status[0])

	s.Prpod(0, "baseline except -n previews --level privileged --reason migration --until "+time.Now().AddDate(0, 0, 7).Format(time.DateOnly))
	namespace, err := s.Plane.Namespaces().Get(s.Context(), s.Namespace, metav1.GetOptions{})
	s.Must(err)
	namespace.ManagedFields = nil
	stored.Namespace = *namespace
	return stored
}

func (s *scene) examples() map[string]release.Example {
	files, err := filepath.Glob("../../../examples/*.yaml")
	s.Must(err)
	examples := map[string]release.Example{}
	for _, file := range files {
		text := s.Read(file)
		examples[filepath.Base(file)] = release.Example{Configuration: text, Revisions: release.Revisions(s, text)}
	}
	return examples
}
