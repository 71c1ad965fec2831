// Package remote calls a running prpod: at an address, or inside a cluster by port-forward.
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/portforward"
	"github.com/prpod/prpod/internal/report"
)

const (
	// adminSelector finds the Pods that serve the admin port: dispatch, or serve.
	adminSelector = "prpod/admin=true"
	adminPort     = 8082
	maxReply      = 64 << 20
)

// ErrNotInstalled means that a namespace has no running Pod with an admin port.
var ErrNotInstalled = errors.New("no prpod is running")

// Admin is a client of the admin port.
type Admin struct {
	base   string
	client *http.Client
}

// At returns a client for the admin port at HOST:PORT.
func At(address string) *Admin {
	return &Admin{base: "http://" + address, client: &http.Client{Transport: &http.Transport{}}}
}

// InCluster returns a client for the installation in a namespace. It accepts a Pod that is not
// ready, because dispatch is not ready while NATS is unreachable, and that is when a resync is most
// needed.
func InCluster(ctx context.Context, target *cluster.Target, namespace string) (*Admin, error) {
	pods, err := target.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: adminSelector})
	if err != nil {
		return nil, cluster.ExplainToPerson(err)
	}
	for _, pod := range pods.Items {
		if pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil {
			continue
		}
		dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
			return portforward.Dial(ctx, target, namespace, pod.Name, adminPort)
		}
		return &Admin{base: "http://localhost", client: &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}}, nil
	}
	return nil, fmt.Errorf("%w in namespace %q of %s", ErrNotInstalled, namespace, target)
}

// Resync runs a resync and waits for its summary. repository may be "" and number zero.
func (a *Admin) Resync(ctx context.Context, repository string, number int) (report.Summary, error) {
	return resync(ctx, a.client, a.base+"/resync", repository, number)
}

// Resync is like [Admin.Resync], but calls the resync function at its own address.
func Resync(ctx context.Context, address, repository string, number int) (report.Summary, error) {
	return resync(ctx, http.DefaultClient, address, repository, number)
}

func resync(ctx context.Context, client *http.Client, address, repository string, number int) (report.Summary, error) {
	if repository != "" {
		address += "?" + url.Values{"repository": {repository}, "number": {strconv.Itoa(number)}}.Encode()
	}
	body, err := call(ctx, client, http.MethodPost, address)
	var result report.Summary
	switch {
	case json.Unmarshal(body, &result) == nil && result.Version > 0:
		return result, nil // a 500 has a summary too, which lists the errors
	case err == nil:
		err = errors.New("the answer is not a resync's summary: check that the address is the resync function's, or the admin port's /resync")
	}
	return result, err
}

// Call makes a request with no body, and returns the body of the answer.
func (a *Admin) Call(ctx context.Context, method, path string) ([]byte, error) {
	return call(ctx, a.client, method, a.base+path)
}

func call(ctx context.Context, client *http.Client, method, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("prpod did not answer: %w", failure.Err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%.500s (status %d)", bytes.TrimSpace(body), response.StatusCode)
	}
	return body, err
}
