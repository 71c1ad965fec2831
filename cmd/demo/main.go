// Command demo shows prpod at work, on a real API server and real NATS, with stand-ins for
// GitHub and the kubelet.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	keep := flag.Bool("keep", false, "leave everything running afterwards, until Ctrl-C")
	flag.Parse()
	if err := run(*keep); err != nil {
		fmt.Fprintln(os.Stderr, "The demo failed:", err)
		os.Exit(1)
	}
}

func run(keep bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Println("prpod demo")
	fmt.Println("  Real:      kube-apiserver, etcd, Kubernetes' controllers, prpod serve, and the NATS JetStream server inside it")
	fmt.Println("  Stand-ins: GitHub, and the kubelet (no image is run; a small page answers for each Pod)")

	s := &stage{}
	defer s.close()
	err := s.open(ctx)
	if err == nil {
		err = s.tell(ctx)
	}
	if err == nil {
		err = s.tellOfAStack(ctx)
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("it was interrupted")
	case err != nil && s.prpod != nil:
		return fmt.Errorf("%w\n\nprpod's log:\n%s", err, s.prpod.Tail())
	case err != nil:
		return err
	case !keep:
		fmt.Println("\nEvery step was checked. Add --keep to leave it running, with links to open.")
		return nil
	}
	return s.keep(ctx)
}
