//go:build cluster

package cluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	wakeRounds = 31
	// Several of each take turns, so that a round seldom waits for one to go back to zero.
	sleepers, knativeServices = 4, 8
)

// BenchmarkWake times three ways to a first answer from one image, in turn: a bare Pod, a preview that
// sleeps, and a Knative Service at zero.
func BenchmarkWake(b *testing.B) {
	addSleepingApp(b)
	var numbers []int
	for range sleepers {
		opened := world.repositories["idle"].Open()
		must(b, world.github.Deliver(b.Context(), bridge, opened))
		numbers = append(numbers, opened.Number)
	}
	for i := range knativeServices {
		_, err := run(nil, fmt.Sprintf(`{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: idle-%d, namespace: %s}, spec: {template: {
		  metadata: {annotations: {autoscaling.knative.dev/window: 6s}}, spec: {timeoutSeconds: 10, containers: [{image: %q, env: [{name: VERSION, value: v1}]}]}}}}`,
			i, scratch, world.image), "kubectl", "create", "-f", "-")
		must(b, err)
	}
	kubectl(b, "-n "+scratch+" wait ksvc --all --for=condition=Ready --timeout=3m")
	awaitOutput(b, "-n "+scratch+" get pods -o name -l serving.knative.dev/service", empty)

	// Each request has a tunnel of its own, as the bare Pod's must.
	client := &http.Client{Transport: &http.Transport{DialContext: world.inside.Transport.(*http.Transport).DialContext, DisableKeepAlives: true}}
	ask := func(address, host string) {
		if answer, err := get(b.Context(), client, address, host); answer != "v1" {
			b.Fatalf("%s answers %q, %v", address, answer, err)
		}
	}
	took := map[string][]time.Duration{}
	measure := func(name string, do func()) {
		time.Sleep(time.Second + rand.N(time.Second)) // the kubelet looks at its containers once a second
		start := time.Now()
		do()
		took[name] = append(took[name], time.Since(start))
	}
	for round := range wakeRounds {
		name, number, service := fmt.Sprint("bare-", round), numbers[round%sleepers], fmt.Sprint("idle-", round%knativeServices)
		awaitOutput(b, podsOf("previews", "idle", number), empty)
		awaitOutput(b, "-n "+scratch+" get pods -o name -l serving.knative.dev/service="+service, empty)
		measure("a bare Pod", func() { awaitBarePod(b, client, name) })
		measure("a sleeping preview", func() { ask(router, host("idle", number)) })
		measure("a Knative Service at zero", func() { ask("http://"+service+"."+scratch+".svc.cluster.local", "") })
		must(b, world.target.Pods(scratch).Delete(b.Context(), name, metav1.DeleteOptions{}))
	}

	median := func(name string) time.Duration { return slices.Sorted(slices.Values(took[name]))[wakeRounds/2] }
	floor, wake := median("a bare Pod"), median("a sleeping preview")
	for _, name := range []string{"a bare Pod", "a sleeping preview", "a Knative Service at zero"} {
		times := slices.Sorted(slices.Values(took[name]))
		at := func(quarters int) float64 { return times[(wakeRounds-1)*quarters/4].Seconds() }
		fmt.Printf("%s: median %.2f s (%.2f times the bare Pod), quartiles %.2f and %.2f s, of %d\n", name, at(2), at(2)/floor.Seconds(), at(1), at(3), wakeRounds)
	}
	met := wake.Seconds() <= 1.2*floor.Seconds() && wake < median("a Knative Service at zero")
	fmt.Printf("the target of 1.2 times the bare Pod, and ahead of Knative, is %s\n", map[bool]string{true: "met", false: "missed"}[met])
	kubectl(b, "-n "+scratch+" delete ksvc --all")
}

func addSleepingApp(b *testing.B) {
	install(b, "deploy")
	text, err := os.ReadFile(filepath.Join(world.dir, "installed.yaml"))
	must(b, err)
	world.repositories["idle"] = world.github.AddRepository("acme/idle")
	text = fmt.Appendf(text, `- {name: idle, repository: acme/idle, sleepAfter: 5s,
    pod: {spec: {containers: [{name: app, image: %q, %s, ports: [{containerPort: 8080}], env: [{name: VERSION, value: v1}]}]}}}`, world.image, restricted)
	file := filepath.Join(world.dir, "sleep.yaml")
	must(b, os.WriteFile(file, text, 0o600))
	world.shape = "unknown"
	_, err = run(nil, "", "task", "deploy", "CONFIG="+file)
	must(b, err)
}

// awaitBarePod creates a Pod with no probe, and calls it as soon as a watch shows its address.
func awaitBarePod(b *testing.B, client *http.Client, name string) {
	container := corev1.Container{Name: "app", Image: world.image, Env: []corev1.EnvVar{{Name: "VERSION", Value: "v1"}}}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{AutomountServiceAccountToken: new(false), Containers: []corev1.Container{container}}}
	pod, err := world.target.Pods(scratch).Create(b.Context(), pod, metav1.CreateOptions{})
	must(b, err)
	source := cache.NewListWatchFromClient(world.target.Watches(), "pods", scratch, fields.OneTermEqualSelector("metadata.name", name))
	last, err := watchtools.Until(b.Context(), pod.ResourceVersion, source, func(e watch.Event) (bool, error) { return e.Object.(*corev1.Pod).Status.PodIP != "", nil })
	must(b, err)
	address := "http://" + net.JoinHostPort(last.Object.(*corev1.Pod).Status.PodIP, "8080")
	awaitAnswer(b, client, address, "", "v1")
}
