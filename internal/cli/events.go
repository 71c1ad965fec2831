package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/prpod/prpod/internal/cli/program"
	"github.com/prpod/prpod/internal/cli/remote"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/internal/event/stream"
	"github.com/prpod/prpod/internal/report/text"
)

// asideEvents gives access to the events set aside, through NATS itself or through an admin port.
type asideEvents interface {
	ListAside(ctx context.Context) ([]stream.Aside, error)
	RetryAside(ctx context.Context, id uint64) error
	DropAside(ctx context.Context, id uint64) error
	Close()
}

func (g *globals) eventsCommand() *cobra.Command {
	var format program.Format
	cmd := &cobra.Command{
		Use: "events", Short: "List the events that were set aside, and retry or drop them", Args: cobra.NoArgs,
		Long: "List the events that were set aside, each with its cause.\n\nIt asks the NATS in PRPOD_NATS_URL, or else the admin port in PRPOD_ADMIN_ADDR, or else\n" +
			"the cluster's installation, or else a `prpod serve` on this machine.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			store, err := g.openEvents(cmd)
			if err != nil {
				return err
			}
			defer store.Close()
			list, err := store.ListAside(cmd.Context())
			switch {
			case err != nil:
				return err
			case format.JSON():
				return program.WriteJSON(cmd.OutOrStdout(), list)
			case len(list) == 0:
				fmt.Fprintln(cmd.OutOrStdout(), "No events are set aside.")
				return nil
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
			fmt.Fprintln(table, "ID\tAGE\tEVENT\tPR\tCAUSE")
			for _, a := range list {
				pr := "<none>"
				if a.Number != 0 {
					pr = fmt.Sprint(a.Repository, "#", a.Number)
				}
				fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", a.ID, duration.HumanDuration(time.Since(a.At)), text.Line(cmp.Or(a.Type, a.Subject)), pr, text.Line(a.Cause))
			}
			return table.Flush()
		},
	}
	format.AddFlag(cmd)
	cmd.AddCommand(
		g.eventsSubcommand("retry", "Put events back into the stream", "Retried", asideEvents.RetryAside),
		g.eventsSubcommand("drop", "Forget events", "Dropped", asideEvents.DropAside))
	return cmd
}

func (g *globals) eventsSubcommand(name, short, done string, do func(asideEvents, context.Context, uint64) error) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: name + " ID... | --all", Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if all == (len(args) > 0) {
				return errors.New("give either ids from `prpod events`, or --all")
			}
			store, err := g.openEvents(cmd)
			if err != nil {
				return err
			}
			defer store.Close()
			ids, err := chosenEvents(cmd.Context(), store, args)
			errs := []error{err}
			count := 0
			for _, id := range ids {
				if err := do(store, cmd.Context(), id); err != nil {
					errs = append(errs, fmt.Errorf("event %d: %w", id, err))
				} else {
					count++
				}
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s %s.\n", done, text.Count(count, "event"))
			return errors.Join(errs...)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "every event that is set aside")
	return cmd
}

func chosenEvents(ctx context.Context, store asideEvents, args []string) (ids []uint64, _ error) {
	for _, arg := range args {
		id, err := strconv.ParseUint(arg, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%q is not an id: take one from the first column of `prpod events`", arg)
		}
		ids = append(ids, id)
	}
	if len(args) > 0 {
		return ids, nil
	}
	list, err := store.ListAside(ctx)
	for _, aside := range list {
		ids = append(ids, aside.ID)
	}
	return ids, err
}

func (g *globals) openEvents(cmd *cobra.Command) (asideEvents, error) {
	if g.settings.NATSURL != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "NATS from PRPOD_NATS_URL")
		return stream.Connect(g.settings, g.log)
	}
	var notInCluster error
	if g.settings.AdminAddr == "" {
		target, err := cluster.Connect(g.kubeconfig, g.context)
		var admin *remote.Admin
		if err == nil {
			admin, err = remote.InCluster(cmd.Context(), target, installed)
		}
		if err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Cluster %s, namespace %s\n", target, installed)
			return adminEvents{admin}, nil
		}
		notInCluster = err
	}
	address := cmp.Or(g.settings.AdminAddr, env.DefaultAdminAddr)
	admin := remote.At(address)
	if _, err := admin.Call(cmd.Context(), http.MethodGet, "/healthz"); err != nil {
		return nil, errors.Join(notInCluster, fmt.Errorf("no prpod has its admin port at %s: start `prpod serve`, or set PRPOD_ADMIN_ADDR or PRPOD_NATS_URL", address))
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Admin port", address)
	return adminEvents{admin}, nil
}

type adminEvents struct{ *remote.Admin }

func (a adminEvents) ListAside(ctx context.Context) (list []stream.Aside, _ error) {
	body, err := a.Call(ctx, http.MethodGet, "/events")
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	return list, err
}

func (a adminEvents) RetryAside(ctx context.Context, id uint64) error {
	_, err := a.Call(ctx, http.MethodPost, fmt.Sprintf("/events/%d/retry", id))
	return err
}

func (a adminEvents) DropAside(ctx context.Context, id uint64) error {
	_, err := a.Call(ctx, http.MethodDelete, fmt.Sprintf("/events/%d", id))
	return err
}

func (adminEvents) Close() {}
