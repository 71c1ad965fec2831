package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/preview"
)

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
	fmt.Fprintln(cmd.OutOrStdout(), login.ShareLink(keys, cfg, app, number, uid, until))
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
