package main

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/prpod/prpod/test/proc"
)

// firstResync has no kubelet and no dispatch, as its floor has none.
func (b *bench) firstResync() {
	var ours, floor samples
	for range min(b.rounds, 3) {
		func() {
			s := b.newStage(b.usual)
			defer s.close()
			s.startNATS()
			in := installation{resync: s.launch("resync", "PORT").url}
			s.createPod("warm")
			floor = append(floor, timed(func() {
				for page := 1; page <= (b.usual+99)/100; page++ {
					_, err := call(s.ctx, http.MethodGet, fmt.Sprint(s.github.URL, "/repos/acme/web/pulls?per_page=100&page=", page))
					must(err)
				}
				for range b.usual {
					s.createPod("floor")
				}
			}))
			ours = append(ours, timed(func() { s.resync(in) }))
		}()
	}
	ratioRow(fmt.Sprintf("First resync of %d PRs", b.usual), ours, floor, 1.5)
}

// functionStart times from exec to the answer that Knative's readiness probe waits for.
func (b *bench) functionStart() {
	s := b.newStage(0)
	defer s.close()
	s.startNATS()
	start := func(name string) time.Duration {
		address := proc.FreeAddress()
		cmd := exec.Command(filepath.Join(s.bin, name))
		cmd.Env = proc.Environment(append(s.variables, "PORT="+address)...)
		began := time.Now()
		must(cmd.Start())
		defer func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }()
		for ; time.Since(began) < time.Minute; time.Sleep(100 * time.Microsecond) {
			if conn, err := net.Dial("tcp", address); err == nil {
				_ = conn.Close()
				break
			}
		}
		_, err := call(s.ctx, http.MethodGet, "http://"+address+"/readyz")
		must(err)
		return time.Since(began)
	}
	var ours, floor samples
	for range b.events {
		ours, floor = append(ours, start("pr-opened")), append(floor, start("bare"))
	}
	ratioRow("A function's start to its first answer", ours, floor, 3)
}
