package rig

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/controlplane"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

// Rig is one test's own namespace, GitHub and configuration.
type Rig struct {
	*testing.T
	Plane          *controlplane.Plane
	Namespace, dir string
	GitHub         *fakegithub.Server
	Web            *fakegithub.Repository
	Kubelet        *fakekubelet.Kubelet
	// PodStatus decides about a Pod by its head SHA or its image. Any other Pod turns ready, or
	// succeeds if it is a Job's.
	PodStatus sync.Map
	API       *APIProxy
	Registry  *PrivateRegistry
	variables []string
	// Bin is the folder with the programs that the rig starts from now on.
	Bin string
	// OwnAccounts runs each program under its service account, as an installation does.
	OwnAccounts bool
}

var rigs atomic.Int32

// New makes a rig with a namespace of its own on the shared API server.
func New(t *testing.T, options ...func(*Rig)) *Rig {
	t.Parallel()
	plane, err := sharedPlane()
	if err != nil {
		t.Fatal(err)
	}
	return startRig(t, plane, fmt.Sprint("previews-", rigs.Add(1)), options)
}

// NewAlone has an API server to itself, for what holds in a whole cluster. Its namespace is previews.
func NewAlone(t *testing.T, options ...func(*Rig)) *Rig { return newAloneIn(t, "previews", options) }

// NewEmpty is [NewAlone] with no namespace previews yet, and a kubelet for all namespaces.
func NewEmpty(t *testing.T, options ...func(*Rig)) *Rig {
	return newAloneIn(t, "elsewhere", append([]func(*Rig){func(r *Rig) { r.Namespace, r.Kubelet.Namespace = "previews", "" }}, options...))
}

func newAloneIn(t *testing.T, namespace string, options []func(*Rig)) *Rig {
	t.Parallel()
	own, err := controlplane.Start(t.Context(), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Stop)
	return startRig(t, own, namespace, options)
}

// WithControllers runs Kubernetes' own controllers, so that Deployments and Jobs get Pods and a
// status. It is an option for [NewAlone].
func WithControllers(r *Rig) { r.needControllers(r.Plane.StartControllers()) }

// needControllers takes what came of starting them.
func (r *Rig) needControllers(err error) {
	if errors.Is(err, controlplane.ErrNoControllers) && os.Getenv("CI") == "" {
		r.Skip(err)
	}
	r.Must(err)
}

func startRig(t *testing.T, on *controlplane.Plane, namespace string, options []func(*Rig)) *Rig {
	r := &Rig{T: t, Bin: Bin, Plane: on, Namespace: namespace, dir: t.TempDir(), GitHub: fakegithub.Start()}
	t.Cleanup(r.GitHub.Close)
	r.Must(noteSources())
	r.Web = r.GitHub.AddRepository("acme/web")
	r.Must(r.Plane.CreateNamespace(t.Context(), r.Namespace))
	r.API = r.startAPIProxy()
	r.Kubelet = &fakekubelet.Kubelet{Core: r.Plane.Core, Namespace: r.Namespace, Status: func(pod *corev1.Pod) *corev1.PodStatus {
		if status, ok := r.PodStatus.Load(pod.Labels[kube.LabelSHA]); ok {
			return status.(func(*corev1.Pod) *corev1.PodStatus)(pod)
		}
		if status, ok := r.PodStatus.Load(pod.Spec.Containers[0].Image); ok {
			return status.(func(*corev1.Pod) *corev1.PodStatus)(pod)
		}
		if pod.Labels[batchv1.JobNameLabel] != "" {
			return fakekubelet.Succeeded()
		}
		return fakekubelet.Ready()
	}}
	r.variables = []string{
		"KUBECONFIG=" + r.File("kubeconfig"), "PRPOD_CONFIG=" + r.File("prpod.yaml"), "PRPOD_DATA_DIR=" + r.File("data"),
		"PRPOD_GITHUB_URL=" + r.GitHub.URL, "PRPOD_GITHUB_TOKEN=" + fakegithub.Token, "PRPOD_WEBHOOK_SECRET=" + fakegithub.Secret,
	}
	r.Configure(App("web", "acme/web"))
	for _, option := range options {
		option(r)
	}
	var running sync.WaitGroup
	running.Go(func() { r.Kubelet.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return r
}

// Must ends the test on an error.
func (r *Rig) Must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// File is the path of a file in the rig's folder.
func (r *Rig) File(name string) string { return filepath.Join(r.dir, name) }

// Set adds environment variables for the programs that start later.
func (r *Rig) Set(variables ...string) { r.variables = append(r.variables, variables...) }

// Write replaces a file in the rig's folder in one step.
func (r *Rig) Write(name, text string) {
	r.Must(os.WriteFile(r.File(name+".new"), []byte(text), 0o600))
	r.Must(os.Rename(r.File(name+".new"), r.File(name)))
}

// Contains fails the test unless the text has all the parts.
func (r *Rig) Contains(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
