package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/cli/remote"
	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakegithub"
)

func titled(title, branch string) func(*fakegithub.PR) {
	return func(pr *fakegithub.PR) { pr.Title, pr.Branch = title, branch }
}

func (s *stage) tell(ctx context.Context) error {
	steps := []struct {
		says   string
		change func() fakegithub.Change
	}{
		{"1. PR 1 is opened, and GitHub sends its webhook.", func() fakegithub.Change { return s.repository.Open(titled("Add a dark theme", "dark-theme")) }},
		{"2. A commit is pushed. The old Pod goes once the new one is ready.", func() fakegithub.Change { return s.repository.Push(1) }},
		{"3. PR 1 is closed.", func() fakegithub.Change { return s.repository.Close(1) }},
	}
	for _, step := range steps {
		fmt.Println("\n" + step.says)
		change := step.change()
		if err := s.deliver(ctx, change); err != nil {
			return err
		}
		if err := s.check(ctx, change); err != nil {
			return err
		}
	}

	fmt.Println("\n4. PR 2 is opened, but its webhook is lost.")
	lost := s.repository.Open(titled("Redesign the checkout", "checkout"))
	if _, err := get(ctx, s.router, s.host(lost.Number), "/", http.StatusNotFound); err != nil {
		return err
	}
	fmt.Println("   ok  it has no preview")

	fmt.Println("\n5. The next resync compares all PRs with all Pods.")
	result, err := remote.At(s.admin).Resync(ctx, "", 0)
	if err != nil || len(result.Created) != 1 || len(result.Errors) > 0 {
		return errors.Join(fmt.Errorf("the resync was to create one preview: %+v", result), err)
	}
	fmt.Println("   ok ", result.Headline())
	return s.check(ctx, lost)
}

func (s *stage) deliver(ctx context.Context, change fakegithub.Change) error {
	return s.github.Deliver(ctx, "http://"+s.webhook+"/webhook", change)
}

func (s *stage) host(number int) string {
	return fmt.Sprintf("web-pr-%d.%s", number, localhost(s.router))
}

// check waits until the API server and the link both show the change.
func (s *stage) check(ctx context.Context, change fakegithub.Change) error {
	return await.Until(ctx, time.Minute, func() error {
		pods, err := s.plane.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: fmt.Sprint(kube.LabelPR, "=", change.Number)})
		if err != nil {
			return err
		}
		want, status := 1, http.StatusOK
		if change.Closed {
			want, status = 0, http.StatusGone
		}
		if len(pods.Items) != want {
			return fmt.Errorf("PR %d has %d Pods, not %d", change.Number, len(pods.Items), want)
		}
		page, err := get(ctx, s.router, s.host(change.Number), "/", status)
		switch {
		case err != nil:
			return err
		case change.Closed:
			fmt.Println("   ok  its Pod is gone, and its link says that the PR is closed")
		case pods.Items[0].Labels[kube.LabelSHA] != change.SHA || !strings.Contains(page, change.SHA):
			return fmt.Errorf("PR %d does not serve %s", change.Number, change.SHA)
		default:
			fmt.Printf("   ok  Pod %s serves commit %.7s at http://%s\n", pods.Items[0].Name, change.SHA, s.host(change.Number))
		}
		return nil
	})
}

// checkLog checks that a preview's page in the console opens on a log that shows the crash.
func (s *stage) checkLog(ctx context.Context, path string) error {
	page, err := get(ctx, s.admin, "localhost", path, http.StatusOK)
	source := regexp.MustCompile(`data-source="\.\.([^"]+)"`).FindStringSubmatch(page)
	if err != nil || source == nil {
		return errors.Join(fmt.Errorf("%s has no log", path), err)
	}
	if log, err := get(ctx, s.admin, "localhost", html.UnescapeString(source[1]), http.StatusOK); err != nil || !strings.Contains(log, crashLine) {
		return errors.Join(fmt.Errorf("the log of %s lacks the crash", path), err)
	}
	return nil
}

// keep adds previews in other states, and waits for Ctrl-C.
func (s *stage) keep(ctx context.Context) error {
	good, bad := s.repository.Open(titled("Search as you type", "search")), s.repository.Open(titled("Try a new cache", crashes))
	exports := "export " + strings.Join(slices.Concat(s.variables, []string{`PATH="` + s.dir + `:$PATH"`}), " ") + "\n"
	envFile := filepath.Join(s.dir, "env.sh")
	if err := errors.Join(s.deliver(ctx, good), s.deliver(ctx, bad), os.WriteFile(envFile, []byte(exports), 0o600)); err != nil {
		return err
	}
	const failed = "/previews/web-pr-4"
	if err := await.Until(ctx, time.Minute, func() error { return s.checkLog(ctx, failed) }); err != nil {
		return err
	}
	fmt.Printf(`
Still running, with two more PRs. Open these in a browser:
  http://%-38s the console
  http://%-38s PR 4 there, whose commit crashes, with its log
  http://%-38s PR 2
  http://%-38s PR 3, chosen by the query

Or, in another terminal:
  . %s
  prpod list --watch
  prpod logs web 4
  kubectl -n previews delete pod -l prpod/pr=2     # it is replaced

Ctrl-C stops everything.
`, localhost(s.admin), localhost(s.admin)+failed, s.host(2), "web."+localhost(s.router)+"/?preview=3", envFile)
	<-ctx.Done()
	return nil
}
