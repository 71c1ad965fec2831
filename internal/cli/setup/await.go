package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/report/text"
)

// announce comes before the parts are started, so that the person can go on meanwhile.
func (s *Setup) announce(app github.App) {
	fmt.Fprintf(s.Out, "\nThe installation has the App %q. Its repositories are chosen at:\n\n  %s\n\n", app.Name, text.Line(installPage(app.Page)))
	if needed := owners(s.config); len(needed) == 1 && !strings.EqualFold(app.Owner, needed[0]) {
		fmt.Fprintf(s.Out, "The App belongs to %s, and the repositories to %s. In its settings, under Advanced, transfer it or make it public.\n\n", text.Line(app.Owner), needed[0])
	}
	if app.Webhook != s.config.WebhookURL() {
		fmt.Fprintf(s.Out, "The App's webhook is %q. Unless that leads to prpod too, change it to %s in the App's settings, and the callback to %s.\n\n",
			app.Webhook, s.config.WebhookURL(), s.config.CallbackURL())
	}
}

// until asks GitHub each second. step returns what is still lacking, or nil. Each new lack is printed.
func (s *Setup) until(ctx context.Context, step func() error) error {
	var lack error
	err := wait.PollUntilContextTimeout(ctx, time.Second, s.Timeout, true, func(context.Context) (bool, error) {
		before := fmt.Sprint(lack)
		lack = step()
		if lack != nil && lack.Error() != before && ctx.Err() == nil {
			fmt.Fprintf(s.Out, "Waiting, since %s.\n", text.Line(lack.Error()))
		}
		return lack == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%w\nThe App is stored. Run `prpod setup` again to go on from here", lack)
	}
	return nil
}

func (s *Setup) awaitInstalled(ctx context.Context, gitHub *github.Client, app github.App) error {
	missing := repositories(s.config)
	return s.until(ctx, func() (failure error) {
		missing = slices.DeleteFunc(missing, func(name repo.Name) bool {
			installed, err := gitHub.IsInstalled(ctx, name)
			failure = cmp.Or(failure, err)
			return installed
		})
		if failure != nil || len(missing) == 0 {
			return failure
		}
		return fmt.Errorf("the App is not installed on %s: choose them at %s", strings.Trim(fmt.Sprint(missing), "[]"), installPage(app.Page))
	})
}

// awaitDelivery has a failed delivery sent again. GitHub's first ones come before the bridge has the secret.
func (s *Setup) awaitDelivery(ctx context.Context, gitHub *github.Client, app github.App) error {
	fmt.Fprintln(s.Out, "The App is installed. Checking its webhook…")
	var retryAt time.Time
	var first int64
	pause := 2 * time.Second
	err := s.until(ctx, func() error {
		last, err := gitHub.LastDelivery(ctx)
		switch {
		case err != nil:
			return err
		case last.ID == 0:
			return errors.New("GitHub has delivered nothing lately: push to a PR, or comment on one")
		case last.Status/100 == 2:
			return nil
		case time.Now().After(retryAt):
			retryAt, pause = time.Now().Add(pause), min(2*pause, 30*time.Second)
			if err := gitHub.Redeliver(ctx, last.ID); err != nil {
				return err
			}
		}
		first = cmp.Or(first, last.ID)
		if last.ID == first {
			return errors.New("GitHub has been asked to deliver again")
		}
		return fmt.Errorf("GitHub's delivery to %s fails (%.100s): %s", app.Webhook, last.Outcome, s.adviceFor(last.Status))
	})
	if err == nil {
		fmt.Fprintln(s.Out, "A delivery has arrived.")
	}
	return err
}

func (s *Setup) adviceFor(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "check that the App's webhook has the stored secret, and that no other login stands before prpod"
	case http.StatusServiceUnavailable:
		return "run `prpod doctor`"
	}
	return fmt.Sprintf("check the DNS record and the certificate for *.%s, and that GitHub can reach that address", s.config.URL.Hostname())
}
