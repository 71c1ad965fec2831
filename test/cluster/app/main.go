// Command app is the container of the cluster tests.
//
// It answers $VERSION on port 8080 after waiting $DELAY, and ends at once on SIGTERM, as a
// careless app does. /greeting answers $GREETING. /upstream/ leads on to $UPSTREAM with the request's
// headers, and so does any other first segment to the variable of its name. $HOST replaces the host.
// The version "broken" crashes. The version "relay" instead connects
// each caller to the address on its first line, which lets a test call from inside the cluster.
package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"time"
)

func main() {
	version := os.Getenv("VERSION")
	delay, _ := time.ParseDuration(os.Getenv("DELAY"))
	time.Sleep(delay)
	switch version {
	case "broken":
		log.Fatal("this commit is broken")
	case "relay":
		log.Fatal(relay())
	}
	server := &http.Server{Addr: ":8080", ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			time.Sleep(2 * time.Second)
		}
		if r.URL.Path == "/greeting" {
			fmt.Fprint(w, os.Getenv("GREETING"))
			return
		}
		if name, _, leadsOn := strings.Cut(r.URL.Path[1:], "/"); leadsOn {
			r.Host = cmp.Or(os.Getenv("HOST"), r.Host)
			http.StripPrefix("/"+name, proxyTo(os.Getenv(strings.ToUpper(name)))).ServeHTTP(w, r)
			return
		}
		if r.URL.Path == "/hostname" {
			name, _ := os.Hostname()
			fmt.Fprint(w, name)
			return
		}
		fmt.Fprint(w, version)
	})}
	log.Fatal(server.ListenAndServe())
}

func proxyTo(address string) http.Handler {
	target, _ := url.Parse(address)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{DisableKeepAlives: true} // a Pod that has left a Service keeps its open connections
	return proxy
}

func relay() error {
	listener, err := net.Listen("tcp", "127.0.0.1:8080") // port-forward alone can reach it
	for err == nil {
		var conn net.Conn
		conn, err = listener.Accept()
		if err == nil {
			go connect(conn)
		}
	}
	return err
}

func connect(caller net.Conn) {
	defer caller.Close()
	reader := bufio.NewReader(caller)
	address, _ := reader.ReadString('\n')
	callee, err := net.DialTimeout("tcp", strings.TrimSpace(address), 5*time.Second)
	if err != nil {
		log.Print(err)
		return
	}
	go func() { _, _ = io.Copy(callee, reader); _ = callee.Close() }()
	_, _ = io.Copy(caller, callee)
}
