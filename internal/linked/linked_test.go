package linked

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/github/description"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

// scene has the preview web-pr-12, whose template names api. The others name db. shop and admin are one repository's. It
// stands for GitHub, on which acme/vault alone is private.
type scene struct {
	*testing.T
	cfg     *config.Config
	records map[preview.Ref]*preview.Record
	own     *preview.Record
	// states has the PRs that GitHub knows and that have no record.
	states map[string]preview.PRState
	asked  int
	away   bool
}

func newScene(t *testing.T, rules, body string) *scene {
	text := `{apiVersion: prpod/v1, apps: [{name: web, repository: acme/web, linkedPRs: {` + rules + `}, pod: {spec: {containers: [{name: a, image: '{{ url "api" }}'}]}}}`
	for app := range strings.FieldsSeq("api:api db:db vault:vault shop:mono admin:mono") {
		name, repository, _ := strings.Cut(app, ":")
		text += fmt.Sprintf(", {name: %s, repository: acme/%s, fallback: 'http://staging', pod: {spec: {containers: [{name: a, image: '{{ url \"db\" }}'}]}}}", name, repository)
	}
	cfg, err := config.Parse("prpod.yaml", []byte(text+"]}"), nil)
	if err != nil {
		t.Fatal(err)
	}
	s := &scene{T: t, cfg: cfg, records: map[preview.Ref]*preview.Record{}, states: map[string]preview.PRState{}}
	s.own = s.add("web", 12, body)
	return s
}

const dependsOn = "dependsOn: true"

// add makes the record of a ready preview. dependencies is the value of its Depends-On line.
func (s *scene) add(name string, number int, dependencies string) *preview.Record {
	app, record := s.cfg.App(name), &preview.Record{}
	read := description.Read(app.Repository, "Depends-On: "+dependencies, false)
	record.Pull = preview.Pull{Repository: app.Repository, Number: number, DependsOn: read.PRs, Unreadable: read.Unreadable}
	record.State, s.records[app.Ref(number)] = preview.Ready, record
	return record
}

func onBranch(branch string, records ...*preview.Record) {
	for _, record := range records {
		record.Pull.Branch, record.BranchKey = branch, preview.BranchKey(branch)
	}
}

func merge(record *preview.Record) {
	record.State, record.Pull.Closed, record.Pull.Merged, record.BranchKey = preview.Closed, true, true, ""
}

func (s *scene) IsPublic(name repo.Name) (bool, error) {
	s.asked++
	if s.away {
		return false, errors.New("away")
	}
	return name != "acme/vault", nil
}

func (s *scene) State(pr preview.PR) (preview.PRState, error) {
	s.asked++
	if state := s.states[pr.String()]; state != "" {
		return state, nil
	}
	return preview.PRMissing, nil
}

// comment finds the links as a pass does, checks that a watch then agrees, and says what the PR is shown.
func (s *scene) comment() string {
	s.Helper()
	finder := Finder{Records: NewListed(s.records), GitHub: s}
	found, _ := finder.Find(s.cfg.App("web"), s.own)
	s.own.Linked, finder.GitHub = *found, nil
	if watched, _ := finder.Find(s.cfg.App("web"), s.own); !reflect.DeepEqual(watched, found) {
		s.Errorf("a pass finds %+v, and a watch %+v", found, watched)
	}
	return fmt.Sprint(Describe(s.cfg.App("web"), s.own, func(repo.Name) bool { return false }))
}

// want takes the linked previews, and parts of the comment.
func (s *scene) want(previews string, parts ...string) {
	s.Helper()
	comment := s.comment()
	var got []string
	for _, app := range s.cfg.Apps {
		if number := s.own.Linked.NumberOf(app.Name); number != 0 {
			got = append(got, app.Ref(number).Name())
		}
	}
	if strings.Join(got, " ") != previews {
		s.Errorf("it is linked to %v, want %s", got, previews)
	}
	for _, part := range parts {
		if !strings.Contains(comment, part) {
			s.Errorf("%q is missing from %s", part, comment)
		}
	}
}

func TestLinksAreFollowedThroughACycle(t *testing.T) {
	s := newScene(t, dependsOn, "acme/api#7")
	s.add("api", 7, "acme/db#3 acme/web#12 acme/absent#1")
	s.add("db", 3, "acme/api#7")
	s.add("api", 12, "")
	s.want("api-pr-7 db-pr-3", "acme/api#7 is linked for api.", "acme/db#3 (named by a linked PR) is linked for db.")
	if comment := s.comment(); strings.Contains(comment, "left out") || s.asked != 2 || s.own.Linked.Named["api"] != 7 {
		t.Errorf("GitHub was asked %d times for %s", s.asked, comment)
	}
}

func TestNothingIsLinkedByNumberOrWithoutTheKey(t *testing.T) {
	s := newScene(t, "", "acme/api#7, db#1")
	onBranch("feature", s.own, s.add("api", 7, ""), s.add("api", 12, ""))
	if s.want(""); s.comment() != "[From staging: api, and any other app that is not linked.]" {
		t.Error(s.comment())
	}
}

func TestTheFirstOpenPROfAnAppWins(t *testing.T) {
	s := newScene(t, dependsOn, "acme/db#3, acme/api#8, acme/api#7, #11")
	s.add("db", 3, "acme/api#1")
	s.add("api", 1, "")
	s.add("api", 7, "")
	s.add("web", 11, "")
	first := s.add("api", 8, "")
	s.want("api-pr-8 db-pr-3", "acme/api#7 is left out for api, since only the first", "acme/web#11 is left out for web")
	merge(first)
	s.want("api-pr-7 db-pr-3", "acme/api#8 was merged")
}

func TestWhatIsSaidOfADependency(t *testing.T) {
	s := newScene(t, dependsOn, "acme/api#7, other/tool#1, api#9")
	s.want("", "acme/api#7 is left out, since GitHub has no such PR", "other/tool#1 is left out, since no app has", `"api#9" names no PR`, "From staging: api")

	api := s.add("api", 7, "")
	for state, words := range map[preview.State]string{
		preview.Starting: "is linked for api.", preview.Queued: "is linked for api.", preview.Failed: "and its preview has failed",
		preview.Stopped: "has no preview (stopped)", preview.Unapproved: "has no preview (unapproved)",
	} {
		api.State = state
		s.want("api-pr-7", words)
	}

	api.State, s.states["acme/api#7"] = preview.Skipped, preview.PROpen
	s.want("api-pr-7", "has no preview (skipped)")
	api.Reason.Code = preview.OtherPaths
	s.want("", "has no preview, since it changes no app", "From staging: api")

	merge(api)
	s.want("", "acme/api#7 was merged", "From staging: api")
	asked := s.asked
	delete(s.records, s.cfg.App("api").Ref(7))
	if s.want("", "acme/api#7 was merged"); s.asked != asked {
		t.Error("GitHub was asked when the record was forgotten")
	}
}

func TestADependencyIsLinkedWhileGitHubIsAway(t *testing.T) {
	s := newScene(t, dependsOn, "acme/api#7")
	s.away, s.states["acme/api#7"] = true, preview.PRMerged
	s.want("api-pr-7", "Its state is only for those who may see")
	s.away = false
	s.want("", "was merged")
}

func TestAMonoreposPRStandsForTheAppsThatItChanges(t *testing.T) {
	s := newScene(t, dependsOn, "acme/mono#4 acme/mono#5")
	s.add("shop", 4, "")
	untouched := s.add("admin", 4, "")
	untouched.State, untouched.Reason.Code = preview.Skipped, preview.OtherPaths
	s.add("admin", 5, "")
	s.want("shop-pr-4 admin-pr-5")
}

func TestTheSameBranch(t *testing.T) {
	s := newScene(t, "sameBranch: true", "acme/db#3")
	api := s.add("api", 7, "")
	onBranch("feature", s.own, api, s.add("api", 9, ""), s.add("web", 11, ""))
	onBranch("Feature", s.add("db", 3, ""))
	s.want("api-pr-7", "acme/api#7 (on the same branch) is linked for api", "acme/api#9 (on the same branch) is left out")
	merge(api)
	s.want("api-pr-9", "acme/api#7 (on the same branch) was merged")
	s.own.Pull.Fork = true
	s.want("")
}

func TestAForkHasTheLinksThatWereApproved(t *testing.T) {
	s := newScene(t, dependsOn, "acme/api#8 @everyone#1")
	s.add("api", 8, "")
	s.add("db", 3, "")
	s.add("api", 7, "acme/db#3").Pull.Fork = true
	s.own.Pull.Fork, s.own.Commands.ApprovedLinks = true, []preview.PR{{Repository: "acme/api", Number: 7}}
	if s.want("api-pr-7", "lets the preview of a fork call"); strings.Contains(s.comment(), "everyone") || !AwaitsApproval(s.cfg.App("web"), s.own) {
		t.Error(s.comment())
	}
}

func TestLinksEndAtTheStatedNumber(t *testing.T) {
	s := newScene(t, dependsOn, "acme/api#1")
	for number := 1; number < preview.MostLinked; number++ {
		s.add("api", number, fmt.Sprint("#", number+1))
	}
	s.add("api", preview.MostLinked, "acme/db#3")
	s.add("db", 3, "")
	s.want("api-pr-1", "Links are followed to 20 PRs")
}

func TestThePRIsShownTheSameInEachStateOfAPrivateOne(t *testing.T) {
	for rules, body := range map[string]string{dependsOn: "acme/vault#7", "sameBranch: true, " + dependsOn: ""} {
		s := newScene(t, rules, body)
		vault := s.add("vault", 7, "")
		onBranch("feature", s.own, vault)
		s.add("api", 3, "")
		shown := s.comment()
		for _, change := range []func(){
			func() { vault.State = preview.Failed },
			func() { vault.Pull.DependsOn = []preview.PR{{Repository: "acme/api", Number: 3}} },
			func() { merge(vault) },
		} {
			change()
			if now := s.comment(); now != shown || body == "" && strings.Contains(now, "vault") {
				t.Errorf("the comment went from %s to %s", shown, now)
			}
		}
		if all := fmt.Sprint(Describe(s.cfg.App("web"), s.own, func(repo.Name) bool { return true })); !strings.Contains(all, "was merged") {
			t.Errorf("someone who may see it is shown %s", all)
		}
	}
}

func TestTheCommentDoesNotShowWhetherAPrivatePRHasTheBranch(t *testing.T) {
	s := newScene(t, "sameBranch: true", "")
	onBranch("feature", s.own)
	without := s.comment()
	onBranch("feature", s.add("vault", 1, ""))
	if with := s.comment(); with != without || s.own.Linked.NumberOf("vault") != 1 {
		t.Errorf("the comment went from %s to %s", without, with)
	}
}

func TestAForkIsShownTheSameAfterAHiddenMerge(t *testing.T) {
	s := newScene(t, dependsOn, "acme/api#7")
	api := s.add("api", 7, "")
	s.away, s.own.Pull.Fork, s.own.Commands.ApprovedLinks = true, true, s.own.Pull.DependsOn
	open := s.comment()
	merge(api)
	if merged := s.comment(); merged != open {
		t.Errorf("the comment went from %s to %s", open, merged)
	}
}

func TestALinkedPreviewThatMayMissAnotherIsNamed(t *testing.T) {
	const words = "acme/api#7 calls db by its own links"
	s := newScene(t, dependsOn, "acme/api#7 acme/db#3")
	s.add("api", 7, "")
	s.add("db", 3, "")
	s.want("api-pr-7 db-pr-3", words)
	s.own = s.add("web", 12, "acme/api#7")
	s.add("api", 7, "acme/db#3")
	if comment := s.comment(); strings.Contains(comment, words) {
		t.Error(comment)
	}
}
