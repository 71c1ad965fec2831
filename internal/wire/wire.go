// Package wire puts a reconciler together from the settings, for the functions and the commands alike.
package wire

import (
	"log/slog"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/feedback"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/queue"
	"github.com/prpod/prpod/internal/reconcile"
	"github.com/prpod/prpod/internal/registry"
	"github.com/prpod/prpod/internal/replica"
	"github.com/prpod/prpod/internal/resources"
	"github.com/prpod/prpod/internal/settings"
	"github.com/prpod/prpod/pkg/kube"
)

// With four repositories at once, this stays well under GitHub's 100 concurrent requests.
const resyncWorkers = 8

// Cache connects to NATS if the settings name one. The store is nil if they do not.
func Cache(s *settings.Settings, log *slog.Logger) (_ github.Store, closeCache func(), _ error) {
	if s.NATSURL == "" {
		return nil, func() {}, nil
	}
	q, err := queue.Connect(s, log)
	if err != nil {
		return nil, nil, err
	}
	return q.Cache(), q.Close, nil
}

// Reconciler contacts nothing yet. The cache may be nil.
func Reconciler(s *settings.Settings, target *cluster.Target, src reconcile.Source, cache github.Store, log *slog.Logger) (*reconcile.Reconciler, error) {
	gitHub, err := github.New(github.Options{
		URL: s.GitHubURL, Token: string(s.GitHubToken), AppID: string(s.GitHubAppID), AppKey: string(s.GitHubAppKey), Shared: cache,
	})
	if err != nil {
		return nil, err
	}
	client, err := kube.NewClient(target.REST)
	if err != nil {
		return nil, err
	}
	reconciler := &reconcile.Reconciler{
		Cluster: client, GitHub: gitHub, Source: src, Log: log, Workers: resyncWorkers,
		Registry: registry.Client{}, Replicas: replica.Reader{Core: target.Core}, Resources: resources.Client{Core: target.Core},
	}
	if !gitHub.Anonymous() {
		reconciler.Feedback = &feedback.Reporter{GitHub: gitHub, Core: target.Core, Records: client}
	}
	return reconciler, nil
}
