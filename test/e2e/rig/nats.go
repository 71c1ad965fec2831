package rig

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

// NATSPassword is what the test servers ask for.
const NATSPassword = "the-password-for-nats"

// NATSServers is real NATS, each node a process.
type NATSServers struct {
	*Rig
	Nodes   []*Program
	urls    string
	options []nats.Option
}

// StartNATS points the rig at the servers. They want a password, and a cluster also TLS.
func (r *Rig) StartNATS(count int) *NATSServers {
	r.Helper()
	n := &NATSServers{Rig: r, options: []nats.Option{nats.UserInfo("prpod", NATSPassword)}}
	var clients, routes []string
	for range count {
		clients, routes = append(clients, proc.FreeAddress()), append(routes, proc.FreeAddress())
	}
	if count > 1 {
		r.writeCertificate()
		r.Set("PRPOD_NATS_CA_FILE=" + r.File("cert.pem"))
		n.options = append(n.options, nats.RootCAs(r.File("cert.pem")))
	}
	for i := range count {
		name := fmt.Sprint("nats-", i)
		node := &Program{Rig: r, Args: []string{"nats-server", "-c", r.File(name + ".conf")}, Address: proc.FreeAddress()}
		text := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream {store_dir: %q}\nauthorization {user: prpod, password: %q}\n",
			name, clients[i], node.Address, r.File(name), NATSPassword)
		if count > 1 {
			text += fmt.Sprintf("tls {cert_file: %q, key_file: %q}\ncluster {name: test, listen: %q, routes: [\"nats://%s\"]}\n",
				r.File("cert.pem"), r.File("key.pem"), routes[i], strings.Join(routes, `", "nats://`))
		}
		r.Write(name+".conf", text)
		node.Spawn()
		n.Nodes = append(n.Nodes, node)
	}
	for _, node := range n.Nodes {
		node.awaitAlive()
	}
	n.urls = "nats://" + strings.Join(clients, ",nats://")
	r.Set("PRPOD_NATS_URL="+n.urls, "PRPOD_NATS_USER=prpod", "PRPOD_NATS_PASSWORD="+NATSPassword)
	return n
}

// writeCertificate borrows httptest's, which is good for 127.0.0.1.
func (r *Rig) writeCertificate() {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	r.Must(err)
	r.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	r.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

// Wipe deletes the first node's store.
func (n *NATSServers) Wipe() { n.Must(os.RemoveAll(n.File("nats-0"))) }

// JetStream connects to the servers until the test ends.
func (n *NATSServers) JetStream() jetstream.JetStream {
	n.Helper()
	conn, err := nats.Connect(n.urls, n.options...)
	n.Must(err)
	n.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(2*time.Second))
	n.Must(err)
	return js
}

// StreamInfo waits for the event stream to exist, and describes it.
func (n *NATSServers) StreamInfo() (info *jetstream.StreamInfo) {
	n.Helper()
	js := n.JetStream()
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

// AwaitEmpty waits until every stored event has been acknowledged.
func (n *NATSServers) AwaitEmpty() {
	n.Helper()
	await.True(n, "the stream to empty", func() bool { return n.StreamInfo().State.Msgs == 0 })
}
