package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/controlplane"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

// rig is one test's own namespace, GitHub and configuration.
type rig struct {
	*testing.T
	plane          *controlplane.Plane
	namespace, dir string
	github         *fakegithub.Server
	web            *fakegithub.Repository
	kubelet        *fakekubelet.Kubelet
	// podStatus decides about a Pod by its head SHA. One that is not in it turns ready.
	podStatus sync.Map
	api       *apiProxy
	registry  *privateRegistry
	variables []string
}

var rigs atomic.Int32

func newRig(t *testing.T, options ...func(*rig)) *rig {
	t.Parallel()
	return startRig(t, plane, fmt.Sprint("previews-", rigs.Add(1)), options)
}

// newLoneRig has an API server to itself, for what holds in a whole cluster. Its namespace is previews.
func newLoneRig(t *testing.T, options ...func(*rig)) *rig {
	t.Parallel()
	own, err := controlplane.Start(t.Context(), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Stop)
	return startRig(t, own, "previews", options)
}

func startRig(t *testing.T, on *controlplane.Plane, namespace string, options []func(*rig)) *rig {
	r := &rig{T: t, plane: on, namespace: namespace, dir: t.TempDir(), github: fakegithub.Start()}
	t.Cleanup(r.github.Close)
	r.web = r.github.AddRepository("acme/web")
	r.must(r.plane.CreateNamespace(t.Context(), r.namespace))
	r.api = r.startAPIProxy()
	r.kubelet = &fakekubelet.Kubelet{Core: r.plane.Core, Namespace: r.namespace, Status: func(pod *corev1.Pod) *corev1.PodStatus {
		if status, ok := r.podStatus.Load(pod.Labels[kube.LabelSHA]); ok {
			return status.(func(*corev1.Pod) *corev1.PodStatus)(pod)
		}
		return fakekubelet.Ready()
	}}
	r.variables = []string{
		"KUBECONFIG=" + r.file("kubeconfig"), "PRPOD_CONFIG=" + r.file("prpod.yaml"), "PRPOD_DATA_DIR=" + r.file("data"),
		"PRPOD_GITHUB_URL=" + r.github.URL, "PRPOD_GITHUB_TOKEN=" + fakegithub.Token, "PRPOD_WEBHOOK_SECRET=" + fakegithub.Secret,
	}
	r.configure(app("web", "acme/web"))
	for _, option := range options {
		option(r)
	}
	var running sync.WaitGroup
	running.Go(func() { r.kubelet.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) file(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) set(variables ...string) { r.variables = append(r.variables, variables...) }

// app is one entry of a configuration. Each extra is one more of its keys.
func app(name, repository string, extra ...string) string {
	keys := append([]string{"name: " + name, "repository: " + repository, "namespace: NAMESPACE"}, extra...)
	if !slices.ContainsFunc(extra, func(key string) bool { return strings.HasPrefix(key, "pod") }) {
		keys = append(keys, container(`ports: [{containerPort: 8080}]`))
	}
	return "- " + strings.Join(keys, "\n  ") + "\n"
}

func container(keys string) string {
	return `pod: {spec: {containers: [{name: app, image: "app:{{ .head_sha }}", ` + keys + `}]}}`
}

func (r *rig) configuration(apps ...string) string {
	return "apiVersion: prpod/v1\napps:\n" + strings.ReplaceAll(strings.Join(apps, ""), "NAMESPACE", r.namespace)
}

func (r *rig) configure(apps ...string) { r.write("prpod.yaml", r.configuration(apps...)) }

func (r *rig) write(name, text string) {
	r.must(os.WriteFile(r.file(name+".new"), []byte(text), 0o600))
	r.must(os.Rename(r.file(name+".new"), r.file(name)))
}

// apiProxy stands between prpod and the API server, to count its calls and to cut them off.
type apiProxy struct {
	server          *httptest.Server
	refused, writes atomic.Int64
	down            atomic.Bool
	// as, if set, is the user that every call is made as.
	as atomic.Pointer[string]
	// refusesPatches is an admission webhook that puts a request's id in its answer.
	refusesPatches atomic.Bool
	// forbidden, if set, is the start of "METHOD path" for the calls that prpod has no right to.
	forbidden atomic.Pointer[string]
}

func (r *rig) startAPIProxy() *apiProxy {
	transport, err := rest.TransportFor(r.plane.REST)
	r.must(err)
	target, _ := url.Parse(r.plane.REST.Host)
	proxy := &httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(target) }, Transport: transport, ErrorLog: log.New(io.Discard, "", 0)}
	api := &apiProxy{}
	api.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if api.down.Load() {
			api.refused.Add(1)
			panic(http.ErrAbortHandler)
		}
		if api.refusesPatches.Load() && request.Method == http.MethodPatch {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 400, "message": "request %d is denied"}`, api.refused.Add(1))
			return
		}
		if user := api.as.Load(); user != nil {
			request.Header.Set("Impersonate-User", *user)
		}
		if forbidden := api.forbidden.Load(); forbidden != nil && strings.HasPrefix(request.Method+" "+request.URL.Path, *forbidden) {
			request.Header.Set("Impersonate-User", "nobody")
		}
		if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
			api.writes.Add(1)
		}
		proxy.ServeHTTP(w, request)
	}))
	r.Cleanup(func() { api.cut(); api.server.Close() })
	r.must(controlplane.WriteKubeconfig(r.file("kubeconfig"), &rest.Config{Host: api.server.URL}))
	return api
}

func (a *apiProxy) cut() {
	a.down.Store(true)
	a.server.CloseClientConnections()
}

// pods lists an app's Pods that have not been deleted. Number zero is for all its PRs.
func (r *rig) pods(app string, number int) []corev1.Pod {
	r.Helper()
	selector := preview.Selector("default") + "," + kube.LabelApp + "=" + app
	if number != 0 {
		selector += fmt.Sprint(",", kube.LabelPR, "=", number)
	}
	list, err := r.plane.Pods(r.namespace).List(r.Context(), metav1.ListOptions{LabelSelector: selector})
	r.must(err)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func (r *rig) podUIDs(app string) (uids []types.UID) {
	for _, pod := range r.pods(app, 0) {
		uids = append(uids, pod.UID)
	}
	return uids
}

func (r *rig) record(name string) *preview.Record {
	object, err := r.plane.ConfigMaps(r.namespace).Get(r.Context(), name, metav1.GetOptions{})
	if err != nil {
		return &preview.Record{}
	}
	record, err := preview.DecodeRecord(object)
	r.must(err)
	return record
}

// serves is nil when each PR in heads has exactly one Pod, ready and at that commit, and no other PR has any.
func (r *rig) serves(app string, heads map[int]string) error {
	missing := maps.Clone(heads)
	for _, object := range r.pods(app, 0) {
		ref, _ := kube.RefOf(&object)
		if pod := preview.ReadPod(&object); missing[ref.Number] != pod.SHA || !pod.Ready {
			return fmt.Errorf("%s is at %.7s, ready=%t; its PR wants one Pod at %.7q", pod.Name, pod.SHA, pod.Ready, heads[ref.Number])
		}
		delete(missing, ref.Number)
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s has no Pod for the PRs %v", app, slices.Sorted(maps.Keys(missing)))
	}
	return nil
}

// awaitServed also waits for the records to say so, after which prpod has nothing left to write.
func (r *rig) awaitServed(app string, heads map[int]string) {
	r.Helper()
	await.NoError(r, func() error {
		if err := r.serves(app, heads); err != nil {
			return err
		}
		for number := range heads {
			if record := r.record(fmt.Sprint(app, "-pr-", number)); record.State != preview.Ready {
				return fmt.Errorf("the record of PR %d says %q", number, record.State)
			}
		}
		return nil
	})
}

// converged waits until the app web matches GitHub.
func (r *rig) converged() {
	r.Helper()
	r.awaitServed("web", r.web.Heads())
}

func (r *rig) awaitState(name string, state preview.State, reason string) {
	r.Helper()
	await.NoError(r, func() error {
		if record := r.record(name); record.State != state || !strings.Contains(record.Reason, reason) {
			return fmt.Errorf("%s is %q because %q, want %q because %q", name, record.State, record.Reason, state, reason)
		}
		return nil
	})
}

// pushWith pushes a commit whose Pods get this status.
func (r *rig) pushWith(number int, status func(*corev1.Pod) *corev1.PodStatus) fakegithub.Change {
	change := r.web.Push(number)
	r.podStatus.Store(change.SHA, status)
	return change
}

func pending(*corev1.Pod) *corev1.PodStatus { return nil }

// holdTerminating keeps a Pod terminating once it is deleted, as a lost node does.
func (r *rig) holdTerminating(pod corev1.Pod) (release func()) {
	patch := func(finalizers string) {
		_, err := r.plane.Pods(r.namespace).Patch(r.Context(), pod.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":`+finalizers+`}}`), metav1.PatchOptions{})
		r.must(err)
	}
	patch(`["example.com/hold"]`)
	return func() { patch("null") }
}

func (r *rig) contains(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

type reply struct {
	status int
	header http.Header
	body   string
}

// call takes headers as name and value in turn.
func call(ctx context.Context, method, address, body string, headers ...string) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Close = true
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}, err
	}
	data, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(data)}, errors.Join(err, response.Body.Close())
}

func (r *rig) awaitStatus(address string, want int, headers ...string) (last reply) {
	r.Helper()
	await.NoError(r, func() (err error) {
		if last, err = call(r.Context(), http.MethodGet, address, "", headers...); err == nil && last.status != want {
			err = fmt.Errorf("%s answers %d, want %d: %s", address, last.status, want, last.body)
		}
		return err
	})
	return last
}
