package inspect

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/prpod/prpod/internal/preview"
)

func read(t *testing.T, log string) string {
	var out strings.Builder
	ended := true
	for piece, err := range Pieces(iotest.HalfReader(strings.NewReader(log))) {
		if err != nil || piece.Starts != ended {
			t.Fatalf("a piece has Starts %t after one with Ends %t: %v", piece.Starts, ended, err)
		}
		out.WriteString(piece.Text)
		if ended = piece.Ends; ended {
			out.WriteByte('\n')
		}
	}
	return out.String()
}

func TestALineComesAsPlainText(t *testing.T) {
	for log, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m \x1b[38;2;1;2;3mtrue\x1b[m\n": "red true\n",
		"\x1b]0;title\a\x1b[2J\x1b[Hclear\n":                "clear\n",
		"\x1b]0;never ends\nnext\n":                         "0;never ends\nnext\n",
		"windows\r\n\n\tat main()":                          "windows\n\n\tat main()\n",
		"10%\r100%\n":                                       `10%\r100%` + "\n",
		"caf\xe9 ✓ 日本 \x00\u202e\n":                         "caf\uFFFD ✓ 日本 " + `\x00\u202e` + "\n",
	} {
		if got := read(t, log); got != want {
			t.Errorf("%q gives %q, want %q", log, got, want)
		}
	}
}

func TestThePiecesOfLongLinesAddUp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		var log strings.Builder
		for range 3 {
			end := log.Len() + random.IntN(3)*PieceSize + random.IntN(8) - 4
			for log.Len() < end {
				log.WriteString([]string{"a", "é", "日", "😀"}[random.IntN(4)])
			}
			log.WriteByte('\n')
		}
		if got := read(t, log.String()); got != log.String() {
			t.Fatalf("%d bytes came back as %d others", log.Len(), len(got))
		}
	}
}

func TestThePageOpensOnTheContainerThatFailed(t *testing.T) {
	const (
		ready    = `ready: true, state: {running: {}}`
		unready  = `state: {running: {}}`
		waiting  = `state: {waiting: {reason: PodInitializing}}`
		finished = `state: {terminated: {exitCode: 0}}`
		crashed  = `restartCount: 1, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}`
		healed   = ready + `, restartCount: 1, lastState: {terminated: {exitCode: 1}}`
	)
	// pod has the containers init, app and proxy.
	pod := func(name, init, app, proxy string) Pod {
		var object corev1.Pod
		err := yaml.Unmarshal(fmt.Appendf(nil, `{metadata: {name: %s}, spec: {initContainers: [{name: init}], containers: [{name: app}, {name: proxy}]},
  status: {initContainerStatuses: [{name: init, %s}], containerStatuses: [{name: app, %s}, {name: proxy, %s}]}}`, name, init, app, proxy), &object)
		if err != nil {
			t.Fatal(err)
		}
		p := readPod(&object)
		p.Owner = "Deployment " + name
		return p
	}
	serving, wanted, retried := pod("old", finished, ready, ready), pod("new", waiting, waiting, waiting), pod("job", finished, crashed, finished)
	wanted.Wanted, retried.Retried = true, true
	for _, c := range []struct {
		pods         []Pod
		object, want string
	}{
		{[]Pod{serving}, "", "old/app"},
		{[]Pod{retried, serving}, "", "old/app"},
		{[]Pod{wanted, serving}, "", "new/app"},
		{[]Pod{pod("new", crashed, waiting, waiting), serving}, "", "new/init"},
		{[]Pod{pod("new", finished, healed, crashed), serving}, "", "new/proxy"},
		{[]Pod{pod("new", finished, ready, unready), serving}, "", "new/proxy"},
		{[]Pod{pod("new", `state: {waiting: {reason: ImagePullBackOff}}`, waiting, waiting), serving}, "", "new/app"},
		{[]Pod{pod("job", finished, finished, finished), serving}, "", "old/app"},
		{[]Pod{pod("api", finished, crashed, ready), pod("db", finished, unready, ready)}, "Deployment db", "db/app"},
	} {
		if got, _ := (&Parts{Pods: c.pods}).Likeliest(preview.Reason{Object: c.object}); got.String() != c.want {
			t.Errorf("it opens on %s, want %s", got, c.want)
		}
	}
}

func TestACronJobHasOnlyItsOwnPods(t *testing.T) {
	cronJob := preview.Key{GroupKind: preview.CronJob, Name: "report-1"}
	jobs := slices.DeleteFunc([]string{"report-1-29979360", "report-1", "report-1-5", "report-12-29979360", "report-1-b-29979360", ""}, func(job string) bool {
		var pod corev1.Pod
		pod.Labels = map[string]string{"batch.kubernetes.io/job-name": job}
		return !isRunBy(&pod, cronJob)
	})
	if !slices.Equal(jobs, []string{"report-1-29979360"}) {
		t.Errorf("it has the Pods of %q", jobs)
	}
}
