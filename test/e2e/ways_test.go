package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakegithub"
)

// way is how prpod comes to hear of a change.
type way struct {
	*rig
	// tell returns the last change.
	tell func(...fakegithub.Change) fakegithub.Change
	// program does the work.
	program *program
}

// bothWays runs a test with webhooks and no resync, and again with the resync function
// alone: no webhook, no NATS and no dispatch.
func bothWays(t *testing.T, setUp func(*rig), test func(way)) {
	t.Parallel()
	t.Run("webhooks", func(t *testing.T) {
		in := newRig(t, setUp).serve()
		in.github.Echo(func(change fakegithub.Change) { _ = in.github.Deliver(t.Context(), in.webhook, change) })
		test(way{in.rig, in.deliver, in.opened})
	})
	t.Run("resync alone", func(t *testing.T) {
		r := newRig(t, setUp)
		function := r.launch("resync", "PORT")
		var resyncs sync.WaitGroup
		resyncs.Go(func() {
			for ticks := time.Tick(200 * time.Millisecond); t.Context().Err() == nil; <-ticks {
				_, _ = call(t.Context(), http.MethodPost, function.url("/"), "")
			}
		})
		t.Cleanup(resyncs.Wait)
		test(way{r, func(changes ...fakegithub.Change) fakegithub.Change { return changes[len(changes)-1] }, function})
	})
}

const withFeedback = "feedback: {comment: true, deployment: true}"

// configured sets up the app web with feedback on, and a maintainer for its repository.
func configured(keys ...string) func(*rig) {
	return func(r *rig) {
		r.web.Permit("maintainer", "write")
		r.configure(app("web", "acme/web", append(keys, withFeedback)...))
	}
}

// awaitComment waits until prpod has just one comment on the PR, with all these parts.
func (r *rig) awaitComment(number int, parts ...string) (comment fakegithub.Comment) {
	r.Helper()
	await.NoError(r, func() error {
		ours := append(r.web.Comments(number, fakegithub.TokenUser), r.web.Comments(number, fakegithub.AppUser)...)
		if len(ours) != 1 {
			return fmt.Errorf("PR %d has %d comments of ours", number, len(ours))
		}
		comment = ours[0]
		for _, part := range parts {
			if !strings.Contains(comment.Body, part) {
				return fmt.Errorf("%q is missing from:\n%s", part, comment.Body)
			}
		}
		return nil
	})
	return comment
}

// awaitDeployments takes each Deployment as its commit and state, oldest first.
func (r *rig) awaitDeployments(environment string, want ...string) {
	r.Helper()
	await.NoError(r, func() error {
		var got []string
		for _, d := range r.web.Deployments(environment) {
			got = append(got, d.SHA, d.State)
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("%s has the Deployments %v, want %v", environment, got, want)
		}
		return nil
	})
}

// command comments, and waits for the reaction.
func (w way) command(number int, author, body, reaction string) fakegithub.Change {
	w.Helper()
	change := w.tell(w.web.Say(number, author, body))
	w.awaitReaction(change, reaction)
	return change
}

func (r *rig) awaitReaction(change fakegithub.Change, reaction string) {
	r.Helper()
	await.NoError(r, func() error {
		for _, comment := range r.web.Comments(change.Number, change.Comment.Author) {
			if comment.ID == change.Comment.ID && fmt.Sprint(comment.Reactions) != "["+reaction+"]" {
				return fmt.Errorf("%q has the reactions %v, want %s", comment.Body, comment.Reactions, reaction)
			}
		}
		return nil
	})
}

func short(sha string) string { return "`" + sha[:7] + "`" }
