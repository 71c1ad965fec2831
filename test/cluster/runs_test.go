//go:build cluster

package cluster

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/prpod/prpod/test/fakegithub"
)

func lateImage(tag string) string { return os.Getenv("KO_DOCKER_REPO") + "/late:" + tag }

// pushImage is CI: it gives the tests' image a commit's tag.
func pushImage(t *testing.T, sha string) {
	t.Helper()
	credentials := remote.WithAuthFromKeychain(authn.DefaultKeychain)
	from, err := name.ParseReference(world.image)
	must(t, err)
	to, err := name.ParseReference(lateImage(sha))
	must(t, err)
	image, err := remote.Image(from, credentials)
	must(t, err)
	must(t, remote.Write(to, image, credentials))
}

func awaitComment(t *testing.T, app string, number int, part string) {
	t.Helper()
	eventually(t, func() error {
		comments := world.repositories[app].Comments(number, fakegithub.TokenUser)
		if len(comments) != 1 || !strings.Contains(comments[0].Body, part) {
			return fmt.Errorf("want one comment with %q, got %v", part, comments)
		}
		return nil
	})
}

// fresh gives a PR a commit that no earlier run has pushed an image for.
func fresh(version string) func(*fakegithub.PR) {
	return func(pr *fakegithub.PR) { pr.Title, pr.SHA = version, fmt.Sprintf("%040x", time.Now().UnixNano()) }
}

func imageThatComesLate(t *testing.T) {
	t.Parallel()
	if strings.HasSuffix(os.Getenv("KO_DOCKER_REPO"), ".local") {
		t.Skip("KO_DOCKER_REPO is not a registry that can be asked")
	}
	opened := world.repositories["late"].Open(fresh("v1"))
	link := host("late", opened.Number)
	pushImage(t, opened.SHA)
	must(t, world.github.Deliver(t.Context(), bridge, opened))
	awaitAnswer(t, world.inside, router, link, "v1")

	pushed := world.repositories["late"].Edit(opened.Number, "synchronize", fresh("v2"))
	must(t, world.github.Deliver(t.Context(), bridge, pushed))
	var imageAt time.Time
	for start, requests := time.Now(), 1; ; requests++ {
		if imageAt.IsZero() && time.Since(start) > time.Minute {
			awaitComment(t, "late", opened.Number, lateImage(pushed.SHA))
			pushImage(t, pushed.SHA)
			imageAt = time.Now()
		}
		version, err := get(t.Context(), world.inside, router, link)
		must(t, err)
		if version == "v2" && !imageAt.IsZero() {
			t.Logf("%d requests, and from the image to its first answer %s", requests, time.Since(imageAt).Round(100*time.Millisecond))
			return
		} else if version != "v1" || time.Since(start) > patience {
			t.Fatalf("it answers %q after %s", version, time.Since(start))
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func replicatedDeployment(t *testing.T) {
	t.Parallel()
	// The original lives beside its previews, where its Service and its ReplicaSet could take them.
	t.Cleanup(func() {
		_, _ = run(nil, "", strings.Fields("kubectl -n previews delete deployment,service,secret shop --cascade=foreground")...)
	})
	_, err := run(nil, fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: shop, namespace: %[1]s}, spec: {selector: {app: shop}, ports: [{port: 8080}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop, namespace: %[1]s}, spec: {selector: {matchLabels: {app: shop}}, template: {metadata: {labels: {app: shop}}, spec: {
  volumes: [{name: keys, secret: {secretName: shop}}],
  containers: [{name: app, image: %[2]q, ports: [{containerPort: 8080}], volumeMounts: [{name: keys, mountPath: /keys}], env: [{name: VERSION, value: copied}]}]}}}}`,
		"previews", world.image), "kubectl", "apply", "-f", "-")
	must(t, err)
	opened := world.repositories["copy"].Open()
	must(t, world.github.Deliver(t.Context(), bridge, opened))
	awaitComment(t, "copy", opened.Number, "lacks a Secret: `create shop in previews")
	kubectl(t, "-n previews create secret generic shop")
	awaitAnswer(t, world.inside, router, host("copy", opened.Number), "copied")

	ours, theirs := fmt.Sprintf("http://copy-pr-%d.previews.svc.cluster.local:8080/hostname", opened.Number), "http://shop.previews.svc.cluster.local:8080"
	awaitAnswer(t, world.inside, ours, "", fmt.Sprint("pr-", opened.Number))
	awaitAnswer(t, world.inside, theirs, "", "copied")
	transport := world.inside.Transport.(*http.Transport).Clone()
	transport.DisableKeepAlives = true // a Service picks a Pod for each connection
	for range 40 {
		if pod, err := get(t.Context(), &http.Client{Transport: transport}, theirs+"/hostname", ""); err != nil || !strings.HasPrefix(pod, "shop-") {
			t.Fatalf("the original's Service was answered by %q: %v", pod, err)
		}
	}

	must(t, world.github.Deliver(t.Context(), bridge, world.repositories["copy"].Close(opened.Number)))
	awaitOutput(t, "-n previews get services -o name -l prpod/resource", empty)
	awaitComment(t, "copy", opened.Number, "Closed")
}
