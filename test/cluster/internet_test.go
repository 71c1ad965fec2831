//go:build cluster

package cluster

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"k8s.io/client-go/util/cert"

	"github.com/prpod/prpod/test/e2e/browser"
	"github.com/prpod/prpod/test/fakegithub"
)

const domain = "preview.example.com"

// internet stands in for DNS and a certificate authority. Behind it is a real Traefik.
type internet struct {
	*testing.T
	github *fakegithub.Server
	// address is where the wildcard points, once someone has added the record.
	address          atomic.Pointer[string]
	certificate, key []byte
}

// newInternet starts Traefik and a GitHub of its own, and has a shell use them.
func newInternet(s *shell) *internet {
	i := &internet{T: s.T}
	i.startTraefik()
	var err error
	i.certificate, i.key, err = cert.GenerateSelfSignedCertKey("*."+domain, nil, nil)
	must(s, err)
	s.write("cert.pem", string(i.certificate))
	s.write("key.pem", string(i.key))

	listener, err := net.Listen("tcp", net.JoinHostPort(os.Getenv("NODE_IP"), "0"))
	must(s, err)
	i.github = fakegithub.StartOn(listener)
	s.Cleanup(i.github.Close)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(i.certificate)
	i.github.Client = &http.Client{Transport: &http.Transport{DialContext: i.dial, TLSClientConfig: &tls.Config{RootCAs: roots}}}

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			i.carry(client, r.Host)
		}
	}))
	s.Cleanup(proxy.Close)
	s.variables = append(s.variables, "PRPOD_GITHUB_URL="+i.github.URL, "HTTPS_PROXY="+proxy.URL, "NO_PROXY="+os.Getenv("NODE_IP"), "SSL_CERT_FILE="+filepath.Join(s.dir, "cert.pem"))
	return i
}

func (i *internet) dial(ctx context.Context, _, hostAndPort string) (net.Conn, error) {
	address := i.address.Load()
	if address == nil || !strings.HasSuffix(hostAndPort, "."+domain+":443") {
		return nil, errors.New("no such host: " + hostAndPort)
	}
	return world.inside.Transport.(*http.Transport).DialContext(ctx, "tcp", *address+":443")
}

func (i *internet) carry(client net.Conn, hostAndPort string) {
	defer client.Close()
	if server, err := i.dial(context.Background(), "tcp", hostAndPort); err == nil {
		go func() { _, _ = io.Copy(server, client); server.Close() }()
		_, _ = io.Copy(client, server)
	}
}

// follow does what prpod install has printed: it adds the DNS record, and stores the certificate.
func (i *internet) follow(s *shell, printed string) {
	record := regexp.MustCompile(`\*\.` + domain + `  A  (\S+)`).FindStringSubmatch(printed)
	command := regexp.MustCompile(`kubectl .* create secret tls .*`).FindString(printed)
	if record == nil || command == "" {
		i.Fatal("it printed no DNS record, or no Secret to make")
	}
	i.address.Store(&record[1])
	files := strings.NewReplacer("--cert=FILE", "--cert="+filepath.Join(s.dir, "cert.pem"), "--key=FILE", "--key="+filepath.Join(s.dir, "key.pem"))
	kubectl(i, files.Replace(strings.TrimPrefix(command, "kubectl ")))
}

// openBrowser starts a Chromium that trusts the wildcard certificate, and not Traefik's default one.
func (i *internet) openBrowser() *browser.Browser {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(i, err)
	i.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go i.carry(client, "any."+domain+":443")
		}
	}()
	chain, err := cert.ParseCertsPEM(i.certificate)
	must(i, err)
	key := sha256.Sum256(chain[0].RawSubjectPublicKeyInfo)
	return browser.Open(i, chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])),
		chromedp.Flag("host-resolver-rules", fmt.Sprintf("MAP *.%s %s, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE %s", domain, listener.Addr(), os.Getenv("NODE_IP"))))
}

// startTraefik makes an image of this machine's Traefik, since the cluster may not be able to pull one.
func (i *internet) startTraefik() {
	program, err := exec.LookPath("traefik")
	if err != nil {
		i.Skip("Traefik is not on PATH")
	}
	linked, _ := run(nil, "", "ldd", program, "/bin/sh") // it fails for a static program, and names the loader only with a library
	image := os.Getenv("KO_DOCKER_REPO") + "/traefik:test"
	pushFiles(i.T, image, append(regexp.MustCompile(`/[^\s:]+\.so[^\s:]*`).FindAllString(linked, -1), program))

	apply := func(manifests string) {
		_, err := run(nil, manifests, "kubectl", "-n", scratch, "create", "-f", "-")
		must(i, err)
		i.Cleanup(func() { _, _ = run(nil, manifests, "kubectl", "-n", scratch, "delete", "-f", "-") })
	}
	apply("{apiVersion: v1, kind: Service, metadata: {name: traefik}, spec: {selector: {app: traefik}, ports: [{port: 443, targetPort: 8443}]}}")
	apply(fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: traefik}, spec: {controller: traefik.io/ingress-controller}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: traefik}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: test-traefik},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: traefik, namespace: %s}]}
---
{apiVersion: v1, kind: Pod, metadata: {name: traefik, labels: {app: traefik}}, spec: {serviceAccountName: traefik, containers: [{name: traefik, image: %q, command: [%q],
  readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1},
  args: ["--entrypoints.secure.address=:8443", "--entrypoints.secure.http.tls=true", "--global.checknewversion=false", "--providers.kubernetesingress.ingressendpoint.ip=%s"]}]}}`,
		scratch, image, program, i.traefikAddress()))
	kubectl(i, "-n "+scratch+" wait pod/traefik --for=condition=Ready --timeout=3m")
}

func (i *internet) traefikAddress() string {
	return kubectl(i, "-n "+scratch+" get service traefik -o jsonpath={.spec.clusterIP}")
}
