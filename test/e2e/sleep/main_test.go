// Package sleep tests that idle previews sleep, and that a request wakes them.
package sleep

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"golang.org/x/net/websocket"
	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/proc"
)

func TestMain(m *testing.M) { rig.Main(m) }

const sleepAfter = "sleepAfter: 5s"

// withApp has each Pod answer its commit, and the digest of any body. It ends the moment that its Pod is deleted.
func withApp(r *rig.Rig) {
	r.Kubelet.App = func(pod *corev1.Pod) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if request.URL.Path == "/socket" {
				websocket.Server{Handler: func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }}.ServeHTTP(w, request)
				return
			}
			body, _ := io.ReadAll(request.Body)
			fmt.Fprint(w, answerTo(pod.Labels[preview.LabelSHA], string(body)))
		})
	}
}

func answerTo(commit, body string) string {
	if body == "" {
		return commit
	}
	return fmt.Sprintf("%s %x", commit, sha256.Sum256([]byte(body)))
}

func hostOf(number int) string { return fmt.Sprintf("web-pr-%d.localhost", number) }

func linkOf(router string, number int) string {
	_, port, _ := net.SplitHostPort(router)
	return "http://" + hostOf(number) + ":" + port
}

// ask sends one request, and checks that this commit answers it.
func ask(r *rig.Rig, router string, number int, commit, body string) error {
	method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == ""]
	reply, err := rig.Call(r.Context(), method, "http://"+router, body, "Host", hostOf(number))
	if err == nil && reply.Body != answerTo(commit, body) {
		err = fmt.Errorf("PR %d answers %d %.200q, want the commit %.7s", number, reply.Status, reply.Body, commit)
	}
	return err
}

func sleepOf(r *rig.Rig, number int) preview.Sleep {
	return r.Record(fmt.Sprint("web-pr-", number)).Sleep
}

func awaitAsleep(r *rig.Rig, numbers ...int) {
	r.Helper()
	for _, number := range numbers {
		await.True(r, fmt.Sprint("PR ", number, " to sleep"), func() bool {
			return sleepOf(r, number).Phase == preview.Sleeping && len(r.Pods("web", number)) == 0
		})
	}
}

// startRouter starts a router of its own, and returns its address.
func startRouter(r *rig.Rig) string {
	address := proc.FreeAddress()
	r.Launch("prpod route", "PRPOD_ADMIN_ADDR", "PRPOD_ROUTER_ADDR="+address, "PRPOD_ROUTER_DIAL=direct").AwaitReady()
	return address
}

// openSocket keeps a WebSocket to a preview open until it is closed.
func openSocket(r *rig.Rig, router string, number int) *websocket.Conn {
	r.Helper()
	config, err := websocket.NewConfig("ws://"+hostOf(number)+"/socket", "http://"+hostOf(number))
	r.Must(err)
	conn, err := net.Dial("tcp", router)
	r.Must(err)
	r.Cleanup(func() { conn.Close() })
	socket, err := websocket.NewClient(config, conn)
	r.Must(err)
	return socket
}
