// Package setup gives an installation its GitHub App, by GitHub's manifest flow.
//
// Each step first looks whether it has been done, so a second run goes on where the first stopped.
package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/prpod/prpod/internal/cli/install"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/run/wire"
)

// Setup is one run.
type Setup struct {
	Target *cluster.Target
	// GitHubURL is "" for the one that is stored, or else GitHub.com.
	GitHubURL string
	// Organization is who is offered as the App's owner. It is "" for the owner of the first app's repository.
	Organization string
	// Replace makes an App even if the installation has a credential.
	Replace bool
	// From names a file that an earlier run has saved credentials to, and DataDir is where this run would save one.
	From, DataDir string
	// NoBrowser prints what to open, and does not try to open it.
	NoBrowser bool
	// Timeout is for each wait.
	Timeout time.Duration

	In  io.Reader
	Out io.Writer

	config       *config.Config
	installation *install.Installation
}

// Run returns when the App is installed and a delivery has arrived.
func (s *Setup) Run(ctx context.Context) error {
	if err := s.open(ctx); err != nil {
		return err
	}
	if err := s.getApp(ctx); err != nil {
		return err
	}
	gitHub, err := wire.GitHub(s.installation.GitHub, wire.Shared{})
	if err != nil {
		return err
	}
	app, err := gitHub.App(ctx)
	if err != nil {
		return fmt.Errorf("%w: run this again, or with --replace if the App is gone", err)
	}
	s.announce(app)
	if err := s.installation.Start(ctx, s.Out, s.Timeout); err != nil {
		return err
	}
	if err := s.awaitInstalled(ctx, gitHub, app); err != nil {
		return err
	}
	return s.awaitDelivery(ctx, gitHub, app)
}

// open finds all that could go wrong before there is an App.
func (s *Setup) open(ctx context.Context) (err error) {
	s.installation, err = install.Open(ctx, s.Target)
	if err != nil {
		return err
	}
	snapshot, err := install.Configuration(ctx, s.Target, load.Follow)
	if err != nil {
		return err
	}
	s.config, s.GitHubURL = snapshot.Config, cmp.Or(s.GitHubURL, s.installation.GitHub.GitHubURL)
	switch {
	case config.IsLocal(s.config.URL.Hostname()):
		return fmt.Errorf("GitHub cannot deliver to %s: give url a domain of yours in the configuration, and run `prpod install` first", s.config.URL.Host)
	case s.config.WebhookURL() == "":
		return fmt.Errorf("an app has the host %s, where the webhook would be: give the app another name or host, and run `prpod install` first", s.config.ConsoleHost())
	case len(s.config.Apps) == 0:
		return errors.New("the configuration has no app, so it is not known whose the App should be: add one, and run `prpod install` first")
	}
	return nil
}

// getApp leaves the installation with an App's credentials.
func (s *Setup) getApp(ctx context.Context) error {
	switch stored := s.installation.GitHub; {
	case s.From != "":
		return s.storeSaved(ctx)
	case s.Replace:
	case stored.GitHubAppID != "":
		return nil
	case stored.GitHubToken != "":
		return errors.New("the installation has a GitHub token: add --replace to make an App in its place")
	}
	anonymous, err := github.New(github.Options{URL: s.GitHubURL})
	if err != nil {
		return err
	}
	return s.register(ctx, anonymous)
}

func (s *Setup) store(ctx context.Context, c credentials) error {
	return s.installation.Store(ctx, &env.Settings{
		GitHubURL: c.GitHubURL, GitHubAppID: env.Secret(c.ID), GitHubAppKey: env.Secret(c.Key), WebhookSecret: env.Secret(c.WebhookSecret),
		GitHubClientID: env.Secret(c.ClientID), GitHubClientSecret: env.Secret(c.ClientSecret),
	})
}
