package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/command"
)

const (
	waits  = "waitForImage: true"
	prTag  = "web:pr-12"
	perPR  = "pr-{{ .number }}"
	perSHA = "{{ .head_sha }}"
)

// reusing gives a template the tag of its PR in place of its commit's.
func reusing(template string) string { return strings.ReplaceAll(template, perSHA, perPR) }

// built pushes a new image under a tag.
func (s *scene) built(image string) *scene {
	s.builds++
	s.registry[image] = Image{Digest: fmt.Sprint("sha256:", s.builds)}
	return s
}

func (s *scene) refuses(image string) *scene {
	s.registry[image] = Image{Trouble: "it refuses access"}
	return s
}

// servingPRTag has the first commit serve from an image that was waited for, under the PR's tag.
func (s *scene) servingPRTag() *scene {
	s.with(waits + ", pod: " + reusing(plainPod))
	return s.apply().wait(time.Minute).built(prTag).serving().wait(time.Minute)
}

// imageRule is a [rule] with the warning that the preview has after the plan.
type imageRule struct {
	says    string
	given   func(*scene)
	steps   string
	warning preview.Code
}

// checkImages also holds that the passes come to an end, and that the next one is silent.
func checkImages(t *testing.T, rules []imageRule) {
	for _, rule := range rules {
		t.Run(rule.says, func(t *testing.T) {
			s := newScene(t)
			rule.given(s)
			if p := s.plan(); steps(p) != rule.steps || p.Record.ImageWarning().Code != rule.warning {
				t.Errorf("\n got %q, %q\nwant %q, %q", steps(p), p.Record.ImageWarning().Code, rule.steps, rule.warning)
			}
			if p := s.apply().apply().wait(time.Second).plan(); !p.Empty() {
				t.Errorf("a second later: %s", steps(p))
			}
		})
	}
}

func TestRulesOfATagThatEveryCommitReuses(t *testing.T) {
	const first, second, held = "record starting, start 1 at aaaaaaa", "record starting, start 2 at bbbbbbb", "record waiting (ImageNotRenewed)"
	pushed := func(s *scene) *scene { return s.servingPRTag().push("bbbbbbb").apply() }
	gaveUp := func(s *scene) *scene { return pushed(s).wait(imagePatience).apply().ready(2).apply() }
	checkImages(t, []imageRule{
		{"without waitForImage it starts with a warning", func(s *scene) { s.with("pod: " + reusing(plainPod)) }, first, preview.TagNotAwaited},
		{"a first image that was seen to come is the commit's", func(s *scene) { s.servingPRTag() }, "", ""},
		{"one that was there already may be older", func(s *scene) { s.with(waits + ", pod: " + reusing(plainPod)).built(prTag) }, first, preview.TagUnproven},
		{"a push waits for a new image", func(s *scene) { s.servingPRTag().push("bbbbbbb") }, held, ""},
		{"asking again is silent", func(s *scene) { pushed(s).wait(imagePatience - 2*time.Second) }, "", ""},
		{"the new image starts it, with no word from GitHub", func(s *scene) { pushed(s).built(prTag).Pull = nil }, second, ""},
		{"after 10 minutes it starts with a warning", func(s *scene) { pushed(s).wait(imagePatience) }, second, preview.TagNotRenewed},
		{"the warning stays once it is ready", func(s *scene) { gaveUp(s) }, "", preview.TagNotRenewed},
		{"and while it serves for the next commit", func(s *scene) { gaveUp(s).push("ccccccc") }, held, preview.TagNotRenewed},
		{"a late image replaces the Pod, and ends the warning", func(s *scene) { gaveUp(s).built(prTag).apply().ready(3) }, "record ready, delete 2", ""},
		{"after an hour that takes a restart", func(s *scene) { gaveUp(s).wait(longestBuild).built(prTag) }, "", preview.TagNotRenewed},
		{"which then ends the warning", func(s *scene) {
			gaveUp(s).wait(longestBuild).built(prTag).say(command.Restart, "").apply().ready(3)
		}, "record ready, delete 2", ""},
		{"an image that came before the push was seen may be a rebuild", func(s *scene) { s.servingPRTag().built(prTag).push("bbbbbbb") }, second, preview.TagUnproven},
		{"two quick pushes still wait", func(s *scene) { pushed(s).push("ccccccc") }, held, ""},
		{"the next image may then be either's", func(s *scene) { pushed(s).push("ccccccc").apply().built(prTag) }, "record starting, start 3 at ccccccc", preview.TagUnproven},
		{"and the one after it replaces the Pod", func(s *scene) {
			pushed(s).push("ccccccc").apply().built(prTag).apply().ready(3).apply().built(prTag)
		}, "record starting, start 4 at ccccccc", preview.TagUnproven},
		{"a skipped commit casts no doubt an hour later", func(s *scene) {
			gaveUp(s).wait(longestBuild).push("ccccccc").apply().built(prTag).apply().ready(3)
		}, "record ready, delete 2", ""},
		{"a force-push back waits too", func(s *scene) { pushed(s).built(prTag).apply().ready(2).apply().push("aaaaaaa") }, held, ""},
		{"a restart waits for nothing", func(s *scene) { s.servingPRTag().say(command.Restart, "") }, "record starting, start 2 at aaaaaaa", ""},
		{"a restart ends a wait", func(s *scene) { pushed(s).say(command.Restart, "") }, "record starting, start 3 at bbbbbbb", preview.TagNotRenewed},
		{"a changed template waits for nothing", func(s *scene) { s.servingPRTag().with(waits + ", port: 80, pod: " + reusing(plainPod)) }, "record starting, start 2 at aaaaaaa", ""},
		{"a reopened PR starts at once", func(s *scene) {
			s.servingPRTag().Pull.Closed = true
			s.apply().Pull.Closed = false
		}, "record starting, start 2 at aaaaaaa", ""},
		{"unless it has a new commit", func(s *scene) {
			s.servingPRTag().Pull.Closed = true
			s.apply().push("bbbbbbb").Pull.Closed = false
		}, held, ""},
		{"a push waits where the old digest was never noted", func(s *scene) { s.servingPRTag().push("bbbbbbb").Record.Tags = preview.Tags{} }, held, ""},
		{"a push waits as long for a registry that refuses", func(s *scene) {
			s.servingPRTag().refuses(prTag).push("bbbbbbb").apply().wait(imagePatience - 2*time.Second)
		}, "", ""},
		{"and then starts with a warning", func(s *scene) { s.servingPRTag().refuses(prTag).push("bbbbbbb").apply().wait(imagePatience) }, second, preview.TagUnasked},
		{"a written pull policy is obeyed, with a warning", func(s *scene) {
			s.with(waits + ", pod: " + strings.Replace(reusing(plainPod), "ports:", "imagePullPolicy: IfNotPresent, ports:", 1)).apply().built(prTag)
		}, first, preview.TagNotPulled},
		{"a tag that all PRs share is no such tag", func(s *scene) {
			s.with(waits + ", pod: " + strings.Replace(plainPod, perSHA, "main", 1)).built("web:main").serving().push("bbbbbbb")
		}, second, ""},
		{"a resource's tag is waited for too", func(s *scene) {
			s.with(waits + ", " + resources(reusing(worker))).built("web:aaaaaaa").apply().built("a:pr-12").serving().built("web:bbbbbbb").push("bbbbbbb")
		}, held, ""},
	})
}

func TestRulesOfARegistryThatDoesNotAnswer(t *testing.T) {
	const second, held = "record starting, start 2 at bbbbbbb", "record waiting (RegistryUnavailable)"
	refused := func(s *scene, keys string) *scene {
		return s.with(waits + ", " + keys).built("web:aaaaaaa").serving().refuses("web:bbbbbbb").push("bbbbbbb")
	}
	cannotPull := func(s *scene) *scene {
		refused(s, "ttl: 720h").apply().pod(2).Trouble = preview.Reason{Code: preview.ImagePullFails}
		return s
	}
	lapses := func(s *scene) *scene { return s.with(waits).apply().wait(time.Minute).refuses("web:aaaaaaa") }
	const writer = `pod: {spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: theirs}}],
		containers: [{name: web, image: "web:{{ .head_sha }}", volumeMounts: [{name: v, mountPath: /v}]}]}}`
	checkImages(t, []imageRule{
		{"the Pod is made with a warning", func(s *scene) { refused(s, "ttl: 720h") }, second, preview.StartedUnasked},
		{"an image that the node cannot pull either may not be pushed yet", func(s *scene) { cannotPull(s) }, "record waiting (ImagePullFails)", preview.StartedUnasked},
		{"after 10 minutes that is a failure", func(s *scene) { cannotPull(s).apply().wait(imagePatience) }, "record failed (ImagePullFails)", preview.StartedUnasked},
		{"Recreate goes on waiting", func(s *scene) { refused(s, "strategy: Recreate").apply().wait(24 * time.Hour) }, "", ""},
		{"so does a Pod that writes to a claim", func(s *scene) { refused(s, writer) }, held, ""},
		{"Recreate goes on once the registry answers", func(s *scene) { refused(s, "strategy: Recreate").apply().built("web:bbbbbbb") }, "record starting (WaitingForOldPod), delete 1", ""},
		{"Recreate with nothing to lose waits", func(s *scene) { s.with(waits + ", strategy: Recreate").refuses("web:aaaaaaa") }, held, ""},
		{"for 10 minutes", func(s *scene) {
			s.with(waits + ", strategy: Recreate").refuses("web:aaaaaaa").apply().wait(imagePatience)
		}, "record starting, start 1 at aaaaaaa", preview.StartedUnasked},
		{"one failure of a registry that has been answering starts nothing", func(s *scene) { lapses(s) }, held, ""},
		{"a token that has lapsed does", func(s *scene) { lapses(s).apply().wait(registryPatience) }, "record starting, start 1 at aaaaaaa", preview.StartedUnasked},
		{"another image that is known to be missing is still waited for", func(s *scene) {
			s.with(waits + `, pod: {spec: {containers: [{name: a, image: "a:{{ .head_sha }}"}, {name: b, image: "b:{{ .head_sha }}"}]}}`).refuses("a:aaaaaaa")
		}, "record waiting (ImageNotPushed)", ""},
		{"a fork's commit still needs its approval", func(s *scene) {
			s.fork().with(waits+", forks: approve").refuses("web:aaaaaaa").refuses("web:bbbbbbb").say(command.Approve, "aaaaaaa").serving().push("bbbbbbb")
		}, "record ready", preview.StartedUnasked},
	})
}

func TestResourcesWithAReusedTagGetNewPodsAtEachCommit(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: "{{ .name }}-mail"}, spec: {containers: [{name: a, image: "a:{{ .head_sha }}"}]}}`
	check(t, []rule{
		{"a push rolls a Deployment", func(s *scene) { s.has(reusing(worker), agent).serving().push("bbbbbbb") }, "record starting, update worker, mark agent, start 2 at bbbbbbb", Replace},
		{"so does a restart", func(s *scene) { s.has(reusing(worker)).serving().say(command.Restart, "") }, "record starting, update worker, start 2 at aaaaaaa", Replace},
		{"a push replaces a Job and a Pod", func(s *scene) {
			s.has(reusing(job("seed", "")), reusing(pod)).serving().push("bbbbbbb")
		}, "record starting, start 2 at bbbbbbb, prune seed, prune mail", Replace},
		{"a change of another template does not", func(s *scene) {
			s.has(reusing(job("seed", ""))).serving().with("port: 80, " + resources(reusing(job("seed", ""))))
		}, "record starting, mark seed, start 2 at aaaaaaa", Replace},
		{"a rollout that the first release began is left as it is", func(s *scene) {
			s.has(reusing(worker)).step().Record.Wanted.PulledAt = 0
			s.Objects, s.Answers = nil, nil
			if content := s.serving().object("worker").Content; strings.Contains(fmt.Sprint(content), "Always") {
				s.t.Errorf("it has %v", content)
			}
		}, "", ""},
	})

	s := newScene(t).has(reusing(worker)).serving()
	podTemplate := func() string {
		template, _, _ := unstructured.NestedMap(s.object("worker").Content.Object, "spec", "template")
		return fmt.Sprint(template)
	}
	before := podTemplate()
	if s.push("bbbbbbb").apply(); podTemplate() == before || !strings.Contains(before, "imagePullPolicy:"+string(corev1.PullAlways)) {
		t.Errorf("the Deployment's Pods were %s, and are %s", before, podTemplate())
	}
}

// Dispatch has no answer from the registry, so it must set a timer and ask for no pass at once.
func TestAWatchPollsForAnImageThatMayComeLate(t *testing.T) {
	s := newScene(t).servingPRTag()
	if need := attention(s); need.Pass || need.Poll {
		t.Errorf("with the commit's own image: %+v", need)
	}
	s.push("bbbbbbb").apply().wait(imagePatience).apply().ready(2).apply()
	if need := attention(s); need.Pass || !need.Poll || need.Next.Sub(s.Now) != followEvery {
		t.Errorf("with an earlier commit's: %+v", need)
	}
	if need := attention(s.wait(longestBuild)); need.Pass || need.Poll {
		t.Errorf("an hour later: %+v", need)
	}
}
