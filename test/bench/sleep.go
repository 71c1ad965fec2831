package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/proc"
)

// routerWithSleep compares a second router, whose app has sleepAfter, with the one at the address open.
func (s *stage) routerWithSleep(open string) {
	var notes atomic.Int64
	kubeconfig := s.kubeconfigThrough("noting", func(r *http.Request) {
		if r.Method == http.MethodPatch {
			notes.Add(1)
		}
	})
	must(os.WriteFile(s.file("sleep.yaml"), fmt.Appendf(nil, configuration+"  sleepAfter: 30m\n", "http://localhost"), 0o600))
	noting := proc.FreeAddress()
	s.launch("prpod route", "PRPOD_ADMIN_ADDR", "PRPOD_ROUTER_ADDR="+noting, "PRPOD_ROUTER_DIAL=direct", "PRPOD_CONFIG="+s.file("sleep.yaml"), "KUBECONFIG="+kubeconfig)
	s.loadOn(noting, s.load, nil) // it opens the connections to the Pods
	if notes.Swap(0) == 0 {
		must(errors.New("the router notes no use"))
	}
	share := s.compareRouters(open, noting, nil, nil)
	row("The router with sleepAfter: its throughput beside that without; its writes to the API server",
		fmt.Sprintf("%s; %d writes in %d requests", share, notes.Load(), share.requests), "95%", share.median >= 0.95)
}

// sleepers counts what previews that sleep make prpod write, through a restart, a resync and a round of uptime checks.
func (b *bench) sleepers() {
	s := b.newStage(b.asleep)
	defer s.close()
	var writes atomic.Int64
	s.variables = append(s.variables, "KUBECONFIG="+s.kubeconfigThrough("counted", func(r *http.Request) {
		if r.Method != http.MethodGet {
			writes.Add(1)
		}
	}))
	must(os.WriteFile(s.file("prpod.yaml"), fmt.Appendf(nil, configuration+"  sleepAfter: 5s\n", "http://localhost"), 0o600))
	s.watch(nil)
	in := s.serve()
	must(await.Until(s.ctx, patience, func() error {
		if asleep := s.metric(in, fmt.Sprintf(`prpod_previews{app="web",state=%q}`, preview.Asleep)); int(asleep) != b.asleep {
			return fmt.Errorf("%.0f previews sleep", asleep)
		}
		return nil
	}))
	s.settle()
	if writes.Swap(0) == 0 {
		must(errors.New("no write was counted while the previews started"))
	}

	must(in.admin.Stop())
	in = s.serve()
	took := timed(func() { s.resync(in) })
	for number := range s.web.Heads() {
		_, err := call(s.ctx, http.MethodGet, "http://"+in.router, "Host", fmt.Sprintf("web-pr-%d.localhost", number), "User-Agent", "UptimeRobot/2.0")
		if !strings.Contains(fmt.Sprint(err), "is asleep") {
			must(fmt.Errorf("PR %d should be asleep: %w", number, err))
		}
	}
	time.Sleep(4 * s.load) // for any timer of dispatch's
	row(fmt.Sprintf("%d sleepers: writes through a restart, a resync, and an uptime check of each", b.asleep),
		fmt.Sprintf("%d to the API server; the resync took %s", writes.Load(), short(took)), "none", writes.Load() == 0)
}
