package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

const expiryLayout = "2 Jan 2006 15:04 MST"

var errNoLogin = errors.New("the configuration has no login, so every link is public already: add login to it, as docs/login.md shows")

func (g *globals) shareCommand() *cobra.Command {
	var life string
	var revoke bool
	cmd := &cobra.Command{
		Use: "share APP PR", Short: "Print a link to one preview that needs no account, or revoke its links", Args: cobra.ExactArgs(2),
		Example: "  prpod share web 12 --for 3d\n  prpod share web 12 --revoke",
		RunE: func(cmd *cobra.Command, args []string) error {
			number, err := prNumber(cmd, args)
			if err != nil {
				return err
			}
			until, err := expiry(life)
			if err != nil {
				return err
			}
			s, err := g.open(cmd, load.Follow)
			if err != nil {
				return err
			}
			if revoke {
				return s.revoke(cmd, args[0], number)
			}
			app, err := appNamed(s.snapshot.Config, args[0])
			if err != nil {
				return err
			}
			keys, err := g.loginKeys(cmd.Context(), s)
			if err != nil {
				return err
			}
			return s.share(cmd, keys, app, number, until)
		},
	}
	cmd.Flags().StringVar(&life, "for", "24h", "how long the link works, such as 2h or 7d")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "end all of the preview's links, and the sessions made from them")
	cmd.MarkFlagsMutuallyExclusive("for", "revoke")
	return cmd
}

func (s *session) share(cmd *cobra.Command, keys login.Keys, app *config.App, number int, until time.Time) error {
	ctx, cfg, ref := cmd.Context(), s.snapshot.Config, app.Ref(number)
	client, err := store.New(s.target)
	if err != nil {
		return err
	}
	record, err := client.Record(ctx, ref)
	if err != nil {
		return cluster.ExplainToPerson(err)
	}
	if record == nil {
		return fmt.Errorf("there is no preview %s: `prpod explain %s %d` says why", ref.Name(), app.Name, number)
	}
	uid, err := client.Share(ctx, ref, until)
	if err != nil {
		return cluster.ExplainToPerson(err)
	}
	grant := login.Grant{User: "share:" + ref.Name(), Repository: app.Repository, Preview: ref.Name(), Share: uid, Until: until}
	fmt.Fprintf(cmd.OutOrStdout(), "%s/?%s=%s\n", cfg.HostURL(ref.Name()), login.QueryShare, login.Share.Sign(keys, cfg.URL.Hostname(), until, grant))
	fmt.Fprintf(cmd.ErrOrStderr(), "Anyone who has this link can open %s until %s. `prpod share %s %d --revoke` ends it.\n", ref.Name(), until.Format(expiryLayout), app.Name, number)
	if err := client.DeleteExpiredShares(ctx, cfg.Instance, ref.Namespace, time.Now()); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning: the ConfigMaps of expired links were not deleted:", cluster.ExplainToPerson(err))
	}
	return nil
}

// revoke also looks where the app used to be, since those previews live on.
func (s *session) revoke(cmd *cobra.Command, app string, number int) error {
	places := slices.DeleteFunc(s.snapshot.Locations(), func(at load.Location) bool { return at.App != app })
	if len(places) == 0 {
		_, err := appNamed(s.snapshot.Config, app)
		return err
	}
	client, err := store.New(s.target)
	if err != nil {
		return err
	}
	ref, outcome := preview.Ref{Instance: s.snapshot.Config.Instance, App: app, Number: number}, "%s has no share links.\n"
	for _, at := range places {
		ref.Namespace = at.Namespace
		had, err := client.Unshare(cmd.Context(), ref)
		if err != nil {
			return cluster.ExplainToPerson(err)
		}
		if had {
			outcome = "The share links of %s have ended, and so have the sessions made from them.\n"
		}
	}
	fmt.Fprintf(cmd.OutOrStdout(), outcome, ref.Name())
	return nil
}

func (g *globals) tokenCommand() *cobra.Command {
	var life string
	cmd := &cobra.Command{
		Use: "token REPOSITORY", Short: "Print a token for one repository's previews, for a CI other than GitHub Actions", Args: cobra.ExactArgs(1),
		Example: "  prpod token acme/web --for 30d",
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := repo.Parse(args[0])
			if err != nil {
				return err
			}
			until, err := expiry(life)
			if err != nil {
				return err
			}
			s, err := g.open(cmd, load.Follow)
			if err != nil {
				return err
			}
			cfg := s.snapshot.Config
			if len(cfg.AppsOf(name)) == 0 {
				return fmt.Errorf("no app has the repository %s: name one that is in the configuration", name)
			}
			keys, err := g.loginKeys(cmd.Context(), s)
			if err != nil {
				return err
			}
			grant := login.Grant{User: "token:" + string(name), Repository: name, Until: until}
			fmt.Fprintln(cmd.OutOrStdout(), login.Token.Sign(keys, cfg.URL.Hostname(), until, grant))
			fmt.Fprintf(cmd.ErrOrStderr(), "It opens the previews of %s until %s. Only a new PRPOD_LOGIN_KEY ends it sooner.\n", name, until.Format(expiryLayout))
			return nil
		},
	}
	cmd.Flags().StringVar(&life, "for", "90d", "how long the token works, such as 12h or 30d")
	return cmd
}

// expiry reads the flag --for.
func expiry(life string) (time.Time, error) {
	d, err := config.ParseDuration(life)
	if err != nil {
		return time.Time{}, fmt.Errorf("--for is %.40q: write a length of time with its unit, such as 2h or 7d", life)
	}
	return login.After(d), nil
}

// loginKeys returns those of PRPOD_LOGIN_KEY, or else the installation's.
func (g *globals) loginKeys(ctx context.Context, s *session) (login.Keys, error) {
	if s.snapshot.Config.Login == nil {
		return nil, errNoLogin
	}
	settings := g.settings
	if settings.LoginKey == "" {
		var secret corev1.Secret
		err := cluster.Decode(ctx, s.target.JSON("GET", "v1").Namespace(installed).Resource("secrets").Name(login.SecretName), &secret)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("PRPOD_LOGIN_KEY is not set, and the installation's cannot be read: %w", cluster.ExplainToPerson(err))
		}
		settings = settings.WithLogin(secret.Data)
	}
	if settings.LoginKey == "" {
		return nil, errors.New("the cluster has no installation with a login's key: set PRPOD_LOGIN_KEY to the one that prpod runs with")
	}
	return login.ParseKeys(string(settings.LoginKey))
}
