package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/prpod/prpod/pkg/events"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/proc"
)

const natsPassword = "the-password-for-nats"

// natsServers is real NATS, each node a process.
type natsServers struct {
	*rig
	nodes   []*program
	urls    string
	options []nats.Option
}

// startNATS points the rig at the servers. They want a password, and a cluster also TLS.
func (r *rig) startNATS(count int) *natsServers {
	r.Helper()
	n := &natsServers{rig: r, options: []nats.Option{nats.UserInfo("prpod", natsPassword)}}
	var clients, routes []string
	for range count {
		clients, routes = append(clients, proc.FreeAddress()), append(routes, proc.FreeAddress())
	}
	if count > 1 {
		r.writeCertificate()
		r.set("PRPOD_NATS_CA_FILE=" + r.file("cert.pem"))
		n.options = append(n.options, nats.RootCAs(r.file("cert.pem")))
	}
	for i := range count {
		name := fmt.Sprint("nats-", i)
		node := &program{rig: r, args: []string{"nats-server", "-c", r.file(name + ".conf")}, address: proc.FreeAddress()}
		text := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream {store_dir: %q}\nauthorization {user: prpod, password: %q}\n",
			name, clients[i], node.address, r.file(name), natsPassword)
		if count > 1 {
			text += fmt.Sprintf("tls {cert_file: %q, key_file: %q}\ncluster {name: test, listen: %q, routes: [\"nats://%s\"]}\n",
				r.file("cert.pem"), r.file("key.pem"), routes[i], strings.Join(routes, `", "nats://`))
		}
		r.write(name+".conf", text)
		node.spawn()
		n.nodes = append(n.nodes, node)
	}
	for _, node := range n.nodes {
		node.awaitAlive()
	}
	n.urls = "nats://" + strings.Join(clients, ",nats://")
	r.set("PRPOD_NATS_URL="+n.urls, "PRPOD_NATS_USER=prpod", "PRPOD_NATS_PASSWORD="+natsPassword)
	return n
}

// writeCertificate borrows httptest's, which is good for 127.0.0.1.
func (r *rig) writeCertificate() {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	r.must(err)
	r.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	r.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func (n *natsServers) wipe() { n.must(os.RemoveAll(n.file("nats-0"))) }

func (n *natsServers) jetStream() jetstream.JetStream {
	n.Helper()
	conn, err := nats.Connect(n.urls, n.options...)
	n.must(err)
	n.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(2*time.Second))
	n.must(err)
	return js
}

func (n *natsServers) streamInfo() (info *jetstream.StreamInfo) {
	n.Helper()
	js := n.jetStream()
	defer js.Conn().Close()
	await.NoError(n, func() error {
		stream, err := js.Stream(n.Context(), events.Stream)
		if err == nil {
			info = stream.CachedInfo()
		}
		return err
	})
	return info
}

// awaitEmpty waits until every stored event has been acknowledged.
func (n *natsServers) awaitEmpty() {
	n.Helper()
	await.True(n, "the stream to empty", func() bool { return n.streamInfo().State.Msgs == 0 })
}
