package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

const plainPod = `{spec: {containers: [{name: web, image: "web:{{ .head_sha }}", ports: [{containerPort: 8080}]}]}}`

func appWith(t *testing.T, pod, keys string) *config.App {
	t.Helper()
	cfg, err := config.Parse("prpod.yaml", []byte("apiVersion: prpod/v1\napps: [{name: web, repository: acme/web, pod: "+pod+", "+keys+"}]"), nil)
	if err != nil {
		t.Fatal(err)
	}
	return cfg.Apps[0]
}

// scene is an input, with ways to move it on.
type scene struct {
	Input
	t *testing.T
}

func newScene(t *testing.T) *scene {
	return &scene{t: t, Input: Input{
		App:  appWith(t, plainPod, "filter: {excludeLabels: [skip]}"),
		Pull: &preview.Pull{Repository: "acme/web", RepositoryID: 1, Number: 12, HeadSHA: "aaaaaaa"},
		Now:  time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
	}}
}

// apply carries the plan out. A deleted Pod is gone at once.
func (s *scene) apply() *scene {
	p := Make(s.Input)
	s.Record = p.Record
	s.Record.Object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web-pr-12", UID: "ours"}}
	for _, pod := range p.Delete {
		s.lose(pod.Generation)
	}
	for _, rollout := range p.Start {
		Started(s.Record, rollout, s.Now)
		s.Pods = append(s.Pods, preview.Pod{UID: types.UID(fmt.Sprint(rollout.Generation)), RecordUID: "ours", Generation: rollout.Generation, Order: rollout.Order})
	}
	return s
}

func (s *scene) pod(generation int) *preview.Pod {
	for i := range s.Pods {
		if s.Pods[i].Generation == generation {
			return &s.Pods[i]
		}
	}
	s.t.Fatalf("no Pod of generation %d", generation)
	return nil
}

func (s *scene) lose(generation int) *scene {
	*s.pod(generation) = s.Pods[len(s.Pods)-1]
	s.Pods = s.Pods[:len(s.Pods)-1]
	return s
}

func (s *scene) ready(generation int) *scene { s.pod(generation).Ready = true; return s }
func (s *scene) serving() *scene             { return s.apply().ready(1).apply() }
func (s *scene) push(sha string) *scene      { s.Pull.HeadSHA = sha; return s }
func (s *scene) wait(d time.Duration) *scene { s.Now = s.Now.Add(d); return s }
func (s *scene) recreate() *scene            { s.App = appWith(s.t, plainPod, "strategy: Recreate"); return s }

func (s *scene) with(keys string) *scene { s.App = appWith(s.t, plainPod, keys); return s }
func (s *scene) fork() *scene            { s.Pull.Fork = true; return s.with("forks: approve") }

func (s *scene) say(verb command.Verb, sha string) *scene {
	s.Comments = &Comments{Count: 1, Newest: 1, Commands: []command.Command{{Comment: 1, Verb: verb, SHA: sha}}}
	return s
}

func (s *scene) awaitImage() *scene {
	s.Obstacle = &preview.Obstacle{State: preview.Waiting, Reason: "no image"}
	return s.with("strategy: Recreate, waitForImage: true").push("bbbbbbb")
}

// steps names every write of a plan. Pods go by their generation.
func steps(p Plan) string {
	var all []string
	if p.Write {
		all = append(all, "record "+string(p.Record.State))
	}
	for _, rollout := range p.Start {
		all = append(all, fmt.Sprintf("start %d at %s", rollout.Generation, rollout.Pull.HeadSHA))
	}
	for _, pod := range p.Delete {
		all = append(all, fmt.Sprint("delete ", pod.Generation))
	}
	return strings.Join(all, ", ")
}

func TestRules(t *testing.T) {
	const month = 30 * 24 * time.Hour
	for _, rule := range []struct {
		says   string
		given  func(*scene)
		steps  string
		change Change
	}{
		{"an open PR gets a Pod", func(*scene) {}, "record starting, start 1 at aaaaaaa", Create},
		{"a fork gets nothing", func(s *scene) { s.Pull.Fork = true }, "", ""},
		{"a second pass is silent", func(s *scene) { s.serving() }, "", ""},
		{"a new title rolls nothing that does not use it", func(s *scene) { s.serving().Pull.Title = "new" }, "record ready", ""},
		{"a push leaves the old Pod serving", func(s *scene) { s.serving().push("bbbbbbb") }, "record starting, start 2 at bbbbbbb", Replace},
		{"the old Pod goes once the new one is ready", func(s *scene) { s.serving().push("bbbbbbb").apply().ready(2) }, "record ready, delete 1", Clean},
		{"quick pushes skip the commits between", func(s *scene) { s.serving().push("bbbbbbb").apply().push("ccccccc") }, "record starting, start 3 at ccccccc, delete 2", Replace},
		{"a force-push back gets a new Pod", func(s *scene) { s.serving().push("bbbbbbb").apply().push("aaaaaaa") }, "record starting, start 3 at aaaaaaa, delete 2", Replace},
		{"an old Pod that falters is kept", func(s *scene) { s.serving().push("bbbbbbb").apply().pod(1).Ready = false }, "", ""},
		{"an old Pod that dies is started again", func(s *scene) { s.serving().push("bbbbbbb").apply().lose(1) }, "record starting, start 3 at aaaaaaa", Replace},
		{"a restarted old commit loses to the new one", func(s *scene) { s.serving().push("bbbbbbb").apply().lose(1).apply().ready(2).ready(3) }, "record ready, delete 3", Clean},
		{"Recreate deletes first", func(s *scene) { s.recreate().serving().push("bbbbbbb") }, "record starting, delete 1", Replace},
		{"Recreate starts once nothing is left", func(s *scene) { s.recreate().serving().push("bbbbbbb").apply() }, "record starting, start 2 at bbbbbbb", Create},
		{"a close removes every Pod", func(s *scene) { s.serving().push("bbbbbbb").apply().Pull.Closed = true }, "record closed, delete 1, delete 2", Delete},
		{"a close is recorded even with nothing there", func(s *scene) { s.Pull.Closed = true }, "record closed", ""},
		{"a filter miss removes the preview", func(s *scene) { s.serving().Pull.Labels = []string{"skip"} }, "record skipped, delete 1", Delete},
		{"a fork waits for approval", func(s *scene) { s.fork() }, "record unapproved", ""},
		{"an approved commit runs", func(s *scene) { s.fork().say(command.Approve, "aaaaaaa") }, "record starting, start 1 at aaaaaaa", Create},
		{"a push after an approval runs nothing new", func(s *scene) { s.fork().say(command.Approve, "aaaaaaa").serving().push("bbbbbbb") }, "record ready", ""},
		{"an approval that is read after the next push runs its own commit", func(s *scene) { s.fork().apply().say(command.Approve, "aaaaaaa").push("bbbbbbb") }, "record starting, start 1 at aaaaaaa", Create},
		{"an approval that is read before its push is kept", func(s *scene) { s.fork().say(command.Approve, "bbbbbbb").apply().push("bbbbbbb") }, "record starting, start 1 at bbbbbbb", Create},
		{"an unapproved push does not undo expiry", func(s *scene) { s.fork().say(command.Approve, "aaaaaaa").serving().wait(month).apply().push("bbbbbbb") }, "record expired", ""},
		{"a stop outlasts a push", func(s *scene) { s.serving().say(command.Stop, "").push("bbbbbbb") }, "record stopped, delete 1", Delete},
		{"a restart leaves the old Pod serving", func(s *scene) { s.serving().say(command.Restart, "") }, "record starting, start 2 at aaaaaaa", Replace},
		{"a command is carried out once", func(s *scene) { s.serving().say(command.Restart, "").apply() }, "", ""},
		{"a start renews the ttl", func(s *scene) { s.serving().wait(month/2).say(command.Start, "").apply().wait(month / 2) }, "", ""},
		{"files that were not read decide nothing", func(s *scene) { s.serving().with("filter: {paths: [a]}").push("bbbbbbb") }, "", ""},
		{"a miss of filter.paths is recorded", func(s *scene) { s.with("filter: {paths: [a]}").Touched = new(false) }, "record skipped", ""},
		{"a place is asked for in writing", func(s *scene) { s.with("maxPreviews: 1").Line = Line{} }, "record queued", ""},
		{"a free place is taken, also with GitHub away", func(s *scene) { s.with("maxPreviews: 1").apply().Line, s.Pull = Line{}, nil }, "record starting, start 1 at aaaaaaa", Create},
		{"a lowered cap evicts nothing", func(s *scene) {
			s.serving().with("maxPreviews: 1").Line = Line{{Pull: preview.Pull{Repository: "a/b"}, Wanted: &preview.Rollout{}}}
		}, "", ""},
		{"Recreate keeps the old Pod until the image is there", func(s *scene) { s.serving().awaitImage() }, "record waiting", ""},
		{"Recreate keeps an old Pod that falters meanwhile", func(s *scene) { s.recreate().serving().awaitImage().apply().pod(1).Ready = false }, "", ""},
		{"Recreate starts an old Pod again that dies meanwhile", func(s *scene) { s.recreate().serving().awaitImage().apply().lose(1) }, "record waiting, start 3 at aaaaaaa", Replace},
		{"Recreate deletes once the image is there", func(s *scene) { s.recreate().serving().awaitImage().apply().Obstacle = &preview.Obstacle{} }, "record starting, delete 1", Clean},
		{"a preview that lost its record keeps its Pod while it asks for its place", func(s *scene) { s.serving().with("maxPreviews: 1").Record = nil }, "record queued", ""},
		{"files that were not read hold up no command", func(s *scene) {
			s.with("filter: {paths: [a]}").Touched = new(true)
			s.serving().push("bbbbbbb").say(command.Stop, "").Touched = nil
		}, "record stopped, delete 1", Delete},
		{"asking for the image again is silent", func(s *scene) { s.serving().awaitImage().apply().wait(time.Minute) }, "", ""},
		{"no evidence deletes nothing", func(s *scene) { s.serving().Pull = nil }, "", ""},
		{"a lost Pod is replaced with no evidence", func(s *scene) { s.serving().lose(1).Pull = nil }, "record starting, start 2 at aaaaaaa", Replace},
		{"an evicted Pod is cleared and replaced", func(s *scene) { *s.serving().pod(1) = preview.Pod{RecordUID: "ours", Generation: 1, Ended: "evicted"} }, "record starting, start 2 at aaaaaaa, delete 1", Replace},
		{"a second loss waits", func(s *scene) { s.serving().lose(1).apply().lose(2) }, "record failed", Replace},
		{"and then starts", func(s *scene) { s.serving().lose(1).apply().lose(2).apply().wait(2 * time.Second) }, "start 3 at aaaaaaa", Create},
		{"a loss that is noticed late has served its wait", func(s *scene) {
			*s.serving().lose(1).apply().pod(2) = preview.Pod{RecordUID: "ours", Generation: 2, Ended: "evicted", CreatedAt: s.Now}
			s.wait(time.Minute).Record.Wanted.StartedAt = time.Time{}
		}, "record starting, start 3 at aaaaaaa, delete 2", Replace},
		{"a Pod that never turns ready is called failed", func(s *scene) { s.apply().wait(readyDeadline) }, "record failed", ""},
		{"a later pass's Pod is left alone", func(s *scene) {
			s.serving()
			s.Pods = append(s.Pods, preview.Pod{RecordUID: "ours", Generation: 2})
		}, "", ""},
		{"a missing record is rebuilt while the Pod serves", func(s *scene) { s.serving().Record = nil }, "record starting, start 1 at aaaaaaa", Replace},
		{"expiry needs no evidence", func(s *scene) { s.serving().wait(month).Pull = nil }, "record expired, delete 1", Delete},
		{"an expired preview stays gone", func(s *scene) { s.serving().wait(month).apply().wait(month) }, "", ""},
		{"until a push", func(s *scene) { s.serving().wait(month).apply().push("bbbbbbb") }, "record starting, start 2 at bbbbbbb", Create},
		{"a vanished app is no evidence", func(s *scene) { s.serving().push("bbbbbbb").App = nil }, "", ""},
		{"a vanished app's preview ends by close", func(s *scene) { s.serving().App, s.Pull.Closed = nil, true }, "record closed, delete 1", Delete},
		{"or by expiry", func(s *scene) { s.serving().wait(month).App = nil }, "record expired, delete 1", Delete},
		{"another repository's close is no evidence", func(s *scene) { s.serving().Pull.RepositoryID, s.Pull.Closed = 2, true }, "", ""},
	} {
		s := newScene(t)
		rule.given(s)
		if p := Make(s.Input); steps(p) != rule.steps || p.Change != rule.change {
			t.Errorf("%s:\n got %q, %q\nwant %q, %q", rule.says, steps(p), p.Change, rule.steps, rule.change)
		}
	}
}

func TestAPodMadeWhileGitHubIsAwayIsRecordedUnderItsTrueRevision(t *testing.T) {
	s := newScene(t).serving().lose(1)
	pull := s.Pull
	s.Pull, s.App = nil, appWith(t, strings.Replace(plainPod, "web:", "other:", 1), "")
	if got, want := Make(s.Input).Record.Wanted.Revision, s.App.Render(pull).Revision; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyEndedRecordsAreForgottenAndOnlyAfterAnHour(t *testing.T) {
	closed, expired := newScene(t), newScene(t).serving().wait(31*24*time.Hour).apply().wait(time.Hour)
	closed.Pull.Closed = true
	if Forgettable(closed.apply().wait(59*time.Minute).Input) || !Forgettable(closed.wait(time.Minute).Input) {
		t.Error("a closed record is to stay for one hour")
	}
	if Forgettable(expired.Input) || Forgettable(newScene(t).serving().wait(2*time.Hour).Input) {
		t.Error("an open PR lost its record")
	}
}

func makePod(t *testing.T, pod, keys string) *corev1.Pod {
	t.Helper()
	s := newScene(t)
	s.App = appWith(t, pod, keys)
	made, err := MakePod(s.App, nil, s.apply().Record, s.Record.Wanted)
	if err != nil {
		t.Fatal(err)
	}
	return made
}

func TestAPodIsSafeAndProbedByDefault(t *testing.T) {
	pod := makePod(t, plainPod, "")
	spec, c := pod.Spec, pod.Spec.Containers[0]
	got := fmt.Sprintln(*spec.AutomountServiceAccountToken, *spec.EnableServiceLinks, spec.Hostname, spec.Subdomain,
		c.ReadinessProbe.TCPSocket.Port.IntVal, c.Lifecycle.PreStop.Sleep.Seconds, pod.OwnerReferences[0].Name, pod.Labels)
	const want = "false false pr-12 web-preview 8080 5 web-pr-12 map[app.kubernetes.io/managed-by:prpod prpod/app:web prpod/instance:default prpod/pr:12 prpod/sha:aaaaaaa]\n"
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestTheTemplateWinsOverDefaultsButNotOverOurLabels(t *testing.T) {
	pod := makePod(t, `{metadata: {labels: {prpod/pr: "1", team: a}}, spec: {automountServiceAccountToken: true, enableServiceLinks: true, hostname: h, subdomain: s,
		containers: [{name: db, image: db, ports: [{containerPort: 5432}]},
		{name: web, image: web, ports: [{containerPort: 80, name: grpc}], readinessProbe: {exec: {command: [a]}}, lifecycle: {preStop: {exec: {command: [b]}}}}]}}`, "port: 80")
	spec, web := pod.Spec, pod.Spec.Containers[1]
	got := fmt.Sprintln(*spec.AutomountServiceAccountToken, *spec.EnableServiceLinks, spec.Hostname, spec.Subdomain, spec.Containers[0].ReadinessProbe == nil,
		web.ReadinessProbe.Exec.Command, web.Lifecycle.PreStop.Exec.Command, pod.Labels["prpod/pr"], pod.Labels["team"], preview.ReadPod(pod).Port, preview.ReadPod(pod).H2C)
	if got != "true true h s true [a] [b] 12 a 80 true\n" {
		t.Errorf("got %s", got)
	}

	c := makePod(t, `{metadata: {annotations: {prpod/default-probe: false}}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: a, image: a}]}}`, "port: 80").Spec.Containers[0]
	if c.ReadinessProbe != nil || c.Lifecycle != nil {
		t.Errorf("got %+v", c)
	}
}

func TestAnAwaitedImageIsAskedForOftenAndThenLessSo(t *testing.T) {
	for waited, want := range map[time.Duration]time.Duration{0: 5 * time.Second, time.Hour: 10 * time.Second, 3 * time.Hour: time.Minute} {
		s := newScene(t).awaitImage().apply().wait(waited)
		if s.Obstacle = nil; Make(s.Input).NextCheck.Sub(s.Now) != want || !Make(s.Input).Polls {
			t.Errorf("after %s: %+v", waited, Make(s.Input))
		}
	}
}
