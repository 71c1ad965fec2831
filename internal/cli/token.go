package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/preview/repo"
)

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
