package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/reconcile"
	"github.com/prpod/prpod/internal/report/text"
)

func (g *globals) removeCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use: "remove APP [PR]", Short: "Remove an app's previews now, or one of them", Args: cobra.RangeArgs(1, 2),
		Long: "Remove an app's previews now, or one of them.\n\nThis is for an app that has left the configuration. " +
			"While an app is configured, prpod\nmakes the previews of its open PRs again. If it has moved to another namespace or\nrepository, only the previews that it left behind are removed.",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			number := 0
			if len(args) == 2 {
				number, err = prNumber(cmd, args)
				if err != nil {
					return err
				}
			}
			if args[0] == "" {
				return errors.New("the app's name is empty: write `prpod remove web`")
			}
			s, err := g.open(cmd, load.Follow)
			if err != nil {
				return err
			}
			return s.remove(cmd, args[0], number, yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func (s *session) remove(cmd *cobra.Command, app string, number int, yes bool) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	all, err := s.inventory(ctx, app, reconcile.FullInventory)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(o *preview.Observed) bool { return number != 0 && o.Ref.Number != number })
	current := func(o *preview.Observed) bool { return s.snapshot.Config.AppFor(o) != nil }
	if retired := slices.DeleteFunc(slices.Clone(all), current); len(retired) > 0 {
		all = retired // the app has moved, and what it left behind is what is meant
	}
	if len(all) == 0 {
		fmt.Fprintln(out, "There is nothing to remove.")
		return nil
	}
	for _, observed := range all {
		fmt.Fprintf(out, "- %s in namespace %s: %s\n", text.Line(observed.Ref.Name()), observed.Ref.Namespace, contents(observed))
	}
	if current(all[0]) {
		fmt.Fprintf(out, "The app %s is still configured, so the previews of its open PRs will be made again.\n", app)
	}
	if !yes {
		if err := confirm(cmd, "Remove "+text.Count(len(all), "preview")+"?", "removed"); err != nil {
			return err
		}
	}

	client, err := store.New(s.target)
	if err != nil {
		return err
	}
	var errs []error
	removed := 0
	for _, observed := range all {
		err := reconcile.Remove(ctx, client, observed)
		if err == nil && number == 0 && s.snapshot.Config.AppOf(observed.Ref) == nil {
			err = cluster.Explain(client.DeleteService(ctx, preview.AppOf(observed.Ref)))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("removing %s: %w", observed.Ref.Name(), err))
		} else {
			removed++
		}
	}
	fmt.Fprintf(out, "Removed %s.\n", text.Count(removed, "preview"))
	return errors.Join(errs...)
}

func contents(observed *preview.Observed) string {
	var names []string
	if observed.Record != nil || observed.Unreadable != nil {
		names = append(names, "its record")
	}
	for _, pod := range observed.Pods {
		names = append(names, "Pod "+pod.Name)
	}
	for _, object := range observed.Objects {
		names = append(names, object.String())
	}
	return text.Line(strings.Join(names, ", "))
}
