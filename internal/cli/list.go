package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/workqueue"

	"github.com/prpod/prpod/internal/cli/program"
	"github.com/prpod/prpod/internal/cluster/store"
	"github.com/prpod/prpod/internal/cluster/watch"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/reconcile"
	"github.com/prpod/prpod/internal/report"
	"github.com/prpod/prpod/internal/report/text"
)

func (g *globals) listCommand() *cobra.Command {
	var format program.Format
	var follow bool
	cmd := &cobra.Command{
		Use: "list [APP]", Aliases: []string{"ls"}, Short: "List the previews, with their states and links", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := g.open(cmd, load.Follow)
			if err != nil {
				return err
			}
			app := ""
			if len(args) == 1 {
				app = args[0]
			}
			all, err := s.inventory(cmd.Context(), app, reconcile.Inventory)
			if err != nil {
				return err
			}
			rows := report.Rows(s.snapshot.Config, all)
			out := &rowWriter{out: cmd.OutOrStdout(), json: format.JSON()}
			switch {
			case follow:
				return g.followRows(cmd.Context(), s, app, rows, out)
			case format.JSON():
				return program.WriteJSON(out.out, rows)
			case len(rows) == 0:
				fmt.Fprintln(cmd.ErrOrStderr(), "No previews found. `prpod plan` shows which PRs would get one.")
				return nil
			}
			return out.write(rows...)
		},
	}
	format.AddFlag(cmd)
	cmd.Flags().BoolVarP(&follow, "watch", "w", false, "keep running, and print each preview again when it changes")
	return cmd
}

// listPreviews is [reconcile.Inventory] or [reconcile.FullInventory].
type listPreviews func(context.Context, reconcile.Cluster, *config.Config, string) ([]*preview.Observed, error)

// inventory lists the previews of one app, or of all for "".
func (s *session) inventory(ctx context.Context, app string, list listPreviews) ([]*preview.Observed, error) {
	client, err := store.New(s.target)
	if err != nil {
		return nil, err
	}
	var found []*preview.Observed
	for _, namespace := range s.snapshot.Namespaces() {
		all, err := list(ctx, client, s.snapshot.Config, namespace)
		if err != nil {
			return nil, err
		}
		for _, observed := range all {
			if app == "" || observed.Ref.App == app {
				found = append(found, observed)
			}
		}
	}
	if app != "" && len(found) == 0 && s.snapshot.Config.App(app) == nil {
		return nil, fmt.Errorf("no app or preview has the name %q: `prpod list` shows those that exist", app)
	}
	return found, nil
}

func (g *globals) followRows(ctx context.Context, s *session, app string, rows []report.Row, out *rowWriter) error {
	printed := map[string]report.Row{}
	for _, row := range rows {
		printed[row.Namespace+"/"+row.Name] = row
	}
	if err := out.write(rows...); err != nil {
		return err
	}
	changed := workqueue.NewTyped[preview.Ref]()
	defer context.AfterFunc(ctx, changed.ShutDown)()
	index := watch.New(s.target.Core, s.source, g.log)
	index.Listen(&watch.Listener{Preview: func(_, after *preview.Observed) { changed.Add(after.Ref) }})
	go index.Run(ctx)

	for {
		ref, ended := changed.Get()
		if ended {
			return nil
		}
		changed.Done(ref)
		observed, known := index.Get(ref)
		if !known {
			time.AfterFunc(50*time.Millisecond, func() { changed.Add(ref) })
			continue
		}
		key := ref.Namespace + "/" + ref.Name()
		before, shown := printed[key]
		row, exists := report.RowOf(index.Snapshot().Config, observed)
		if !exists {
			row = before
			row.State, row.Reason, row.Serving = "removed", "", ""
		}
		gone := !exists || row.State == preview.Closed
		if app != "" && ref.App != app || reflect.DeepEqual(row, before) || gone && !shown {
			continue
		}
		printed[key] = row
		if gone {
			delete(printed, key)
		}
		if err := out.write(row); err != nil {
			return err
		}
	}
}

// rowWriter keeps its columns' widths from call to call, so that a watch stays aligned.
type rowWriter struct {
	out    io.Writer
	json   bool
	widths []int
}

func (w *rowWriter) write(rows ...report.Row) error {
	var lines [][]string
	for _, row := range rows {
		if w.json {
			if err := program.WriteJSON(w.out, row); err != nil {
				return err
			}
			continue
		}
		lines = append(lines, []string{
			row.Name, fmt.Sprint(row.Repository, "#", row.Number), string(row.State), preview.Short(row.Commit),
			cmp.Or(preview.Short(row.Serving), "<none>"), row.Age(), row.Link, row.Note(),
		})
	}
	if len(lines) > 0 && w.widths == nil {
		lines = append([][]string{{"NAME", "PR", "STATE", "COMMIT", "SERVING", "AGE", "LINK", "REASON"}}, lines...)
		w.widths = []int{0, 0, len(preview.Starting), 0, 0, len("1m30s"), 0, 0}
	}
	for _, line := range lines {
		for i := range line {
			line[i] = text.Line(line[i])
			w.widths[i] = max(w.widths[i], utf8.RuneCountInString(line[i]))
		}
	}
	for _, line := range lines {
		padded := ""
		for i, cell := range line {
			padded += fmt.Sprintf("%-*s   ", w.widths[i], cell)
		}
		if _, err := fmt.Fprintln(w.out, strings.TrimRight(padded, " ")); err != nil {
			return err
		}
	}
	return nil
}
