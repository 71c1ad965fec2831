package function

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/event"
	"github.com/prpod/prpod/internal/run/wire"
	"github.com/prpod/prpod/internal/web"
)

// Main runs one of the functions that take events as a program, until SIGTERM.
func Main(which event.Function) {
	exitAfter(string(which), func(ctx context.Context, s *env.Settings, log *slog.Logger) error { return run(ctx, which, s, log) })
}

// MainOf is [Main] for a function that needs nothing but its requests.
func MainOf(name string, handler http.Handler) {
	exitAfter(name, func(ctx context.Context, s *env.Settings, log *slog.Logger) error {
		listener, err := web.Listen(ctx, "PORT", listenAddress(s.Port))
		if err != nil {
			return err
		}
		return web.Serve(ctx, listener, handler, log)
	})
}

func exitAfter(name string, serve func(context.Context, *env.Settings, *slog.Logger) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	s, err := env.Read()
	if err == nil {
		log := s.Logger().With("function", name)
		klog.SetSlogLogger(log)
		go wire.LimitMemory(log) // the first answer need not wait for it
		err = serve(ctx, s, log)
	}
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, which event.Function, s *env.Settings, log *slog.Logger) error {
	findCluster := sync.OnceValues(func() (*cluster.Target, error) { return cluster.Connect("", "") })
	go func() { _, _ = findCluster() }() // runs while we connect to NATS
	shared, stopSharing, err := wire.Connect(s, log)
	if err != nil {
		return err
	}
	defer stopSharing()
	target, err := findCluster()
	if err != nil {
		return err
	}
	source, err := load.New(cmp.Or(s.Config, load.DefaultFile), target, s.DataDir, load.Keep, log)
	if err != nil {
		return err
	}
	reconciler, err := wire.Reconciler(s, target, source, shared, log)
	if err != nil {
		return err
	}
	listener, err := web.Listen(ctx, "PORT", listenAddress(s.Port))
	if err != nil {
		return err
	}
	go func() {
		if _, err := source.Load(ctx); err != nil && ctx.Err() == nil {
			log.Error("there is no usable configuration, so nothing will be changed", "error", err)
		}
	}()
	return web.Serve(ctx, listener, New(reconciler, shared).Handler(which), log)
}

// listenAddress turns PORT into an address. It also accepts HOST:PORT, for a function that should
// stay on loopback.
func listenAddress(port string) string {
	if strings.Contains(port, ":") {
		return port
	}
	return ":" + port
}
