package run

import (
	"context"
	"errors"
	"net/http"

	"github.com/prpod/prpod/internal/cluster/inspect"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/cluster/watch"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/login/provider"
	"github.com/prpod/prpod/internal/run/wire"
	"github.com/prpod/prpod/internal/web"
	"github.com/prpod/prpod/internal/web/console"
	"github.com/prpod/prpod/internal/web/console/pages"
)

// Console runs until ctx ends.
func (p *Process) Console(ctx context.Context) error {
	keys, err := p.loginKeys()
	if err != nil {
		return err
	}
	gitHub, err := wire.GitHub(p.Settings, wire.Shared{})
	if err != nil {
		return err
	}
	index := p.addIndex()
	index.WatchUses()
	shown, err := p.newPages(ctx, index, keys, true)
	if err != nil {
		return err
	}
	handler := p.newConsole(keys, gitHub, shown)
	// Signing in needs only the configuration, so it goes on while the previews cannot be read.
	if err := errors.Join(p.listen(ctx, "the console", "PRPOD_CONSOLE_ADDR", p.Settings.ConsoleAddr, web.Serve, handler), p.listenForProbes(ctx, index.Configured)); err != nil {
		return err
	}
	return p.run(ctx)
}

// newPages makes the console's pages. entersStacks is false for a part whose roles do not let it.
func (p *Process) newPages(ctx context.Context, index *watch.Index, keys login.Keys, entersStacks bool) (*pages.Pages, error) {
	client, err := store.New(p.Target)
	if err != nil {
		return nil, err
	}
	inspector := inspect.New(p.Target.Core, client)
	inspector.Enters = entersStacks
	options := pages.Options{Index: index, Inspector: inspector, Store: client, Keys: keys, GitHubURL: p.Settings.GitHubURL, Stopping: ctx.Done(), Log: p.Log}
	return pages.New(options), nil
}

func (p *Process) newConsole(keys login.Keys, gitHub *github.Client, shown *pages.Pages) http.Handler {
	return console.New(console.Options{
		Snapshot: shown.Index.Snapshot, Pages: shown, Keys: keys, Log: p.Log,
		GitHub:  &provider.GitHub{API: gitHub, Client: provider.GitHubClient(p.Settings)},
		OIDC:    &provider.OIDC{Client: provider.OIDCClient(p.Settings)},
		Actions: &provider.Actions{API: gitHub},
	})
}

// loginKeys returns nil if there is no key. That is no error, since the configuration may have no login.
func (p *Process) loginKeys() (login.Keys, error) {
	keys, err := login.ParseKeys(string(p.Settings.LoginKey))
	if errors.Is(err, login.ErrNoKey) {
		return nil, nil
	}
	return keys, err
}

// warnOfMissingKey logs once for each configuration that has a login which cannot work.
func (p *Process) warnOfMissingKey(index *watch.Index) {
	index.Listen(&watch.Listener{Config: func(_, after *load.Snapshot) {
		if after.Config.Login != nil && p.Settings.LoginKey == "" {
			p.Log.Error("previews stay closed", "error", login.ErrNoKey)
		}
	}})
}
