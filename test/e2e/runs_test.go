package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/fakekubelet"
)

// privateRegistry wants a password, which it takes to be wrong while refusing is set.
type privateRegistry struct {
	host     string
	refusing atomic.Bool
}

func (r *rig) startRegistry() *privateRegistry {
	p, images := &privateRegistry{}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); password != "pull" || p.refusing.Load() {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, request)
	}))
	r.Cleanup(server.Close)
	p.host = server.Listener.Addr().String()
	r.write("config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, p.host, base64.StdEncoding.EncodeToString([]byte("ci:pull"))))
	r.set("DOCKER_CONFIG=" + r.dir)
	return p
}

func (p *privateRegistry) push(sha string) error {
	tag, err := name.NewTag(p.host + "/web:" + sha)
	if err != nil {
		return err
	}
	return remote.Write(tag, empty.Image, remote.WithAuth(&authn.Basic{Username: "ci", Password: "pull"}))
}

func TestWaitForImage(t *testing.T) {
	for _, strategy := range []string{"RollingUpdate", "Recreate"} {
		t.Run(strategy, func(t *testing.T) {
			bothWays(t, func(r *rig) {
				r.registry = r.startRegistry()
				// The sidecar's port is closed, so asking for its image would hold the preview for ever.
				configured("waitForImage: true", "strategy: "+strategy,
					`pod: {spec: {containers: [{name: a, image: "`+r.registry.host+`/web:{{ .head_sha }}"}, {name: b, image: "127.0.0.1:1/db:16"}]}}`)(r)
			}, func(w way) {
				first := w.web.Open()
				w.must(w.registry.push(first.SHA))
				w.tell(first)
				w.converged()

				w.registry.refusing.Store(true)
				second := w.tell(w.web.Push(1))
				w.awaitComment(1, "| web | Waiting |", "the registry cannot be asked", "refuses access")
				w.registry.refusing.Store(false)
				w.awaitComment(1, short(first.SHA)+" | "+short(second.SHA), "has not been pushed yet: `"+w.registry.host+"/web:"+second.SHA+"`")
				w.must(w.serves("web", map[int]string{1: first.SHA}))
				w.must(w.registry.push(second.SHA))
				w.converged()
			})
		})
	}
}

// put applies an object, as a person with kubectl would. The manifest is a mapping in braces, with no metadata.
func (r *rig) put(name, manifest string) {
	r.Helper()
	r.apply(r.manifests(fmt.Sprintf("{metadata: {name: %s, namespace: %s}, %s", name, r.namespace, manifest[1:]))...)
}

func TestReplicate(t *testing.T) {
	replicating := func(keys string) func(*rig) {
		return func(r *rig) {
			r.write("prpod.yaml", r.configuration("- {name: web, repository: acme/web, namespace: NAMESPACE, "+withFeedback+
				`, replicate: {deployment: NAMESPACE/shop, images: {app: "app:{{ .head_sha }}"}, `+keys+"}}\n"))
		}
	}
	bothWays(t, replicating(""), func(w way) {
		original := func(image, mode string) {
			w.put("shop", fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {app: shop}}, template: {
  metadata: {labels: {app: shop}, annotations: {mesh: shop}}, spec: {serviceAccountName: shop,
    volumes: [{name: data, persistentVolumeClaim: {claimName: orders}}, {name: tls, secret: {secretName: tls}}],
    containers: [{name: proxy, image: proxy}, {name: app, image: %q, ports: [{containerPort: 8080}], envFrom: [{configMapRef: {name: settings}}],
      env: [{name: MODE, value: %s}, {name: P, valueFrom: {secretKeyRef: {name: db, key: password}}}]}]}}}}`, image, mode))
		}
		w.tell(w.web.Open())
		w.awaitComment(1, "the Deployment to copy does not exist")
		original("app:1", "one")
		w.tell(w.web.Push(1))
		w.awaitComment(1, "| web | Failed |", "the Secrets db, tls", "the volume claims orders", "the service account shop")
		replicating("allowSecrets: [db, tls], without: [serviceAccount, volumeClaims]")(w.rig)
		w.awaitComment(1, "| web | Waiting |", "lacks a ConfigMap", "create settings in")
		if pods := w.pods("web", 0); len(pods) > 0 {
			w.Fatal(pods[0].Name, "was made")
		}

		w.put("settings", "{apiVersion: v1, kind: ConfigMap}")
		w.converged()
		pod := w.pods("web", 1)[0]
		if pod.Labels["app"] != "" || pod.Annotations["mesh"] != "" || pod.Spec.ServiceAccountName == "shop" || *pod.Spec.AutomountServiceAccountToken ||
			pod.Spec.Volumes[0].EmptyDir == nil || pod.Spec.Containers[0].Image != "proxy" || pod.Spec.Containers[1].Image != "app:"+w.web.Heads()[1] {
			w.Errorf("got %v", pod)
		}

		// A release of the original rolls nothing. Any other change to it does.
		original("app:2", "one")
		w.command(1, "stranger", "/preview", "confused")
		if now := w.podUIDs("web"); !slices.Equal(now, []types.UID{pod.UID}) {
			w.Errorf("the Pods are now %v", now)
		}
		original("app:2", "two")
		w.tell(w.web.Comment(1))
		await.True(w, "the copy to follow", func() bool {
			return !slices.ContainsFunc(w.pods("web", 1), func(pod corev1.Pod) bool { return pod.Spec.Containers[1].Env[0].Value != "two" })
		})
	})
}

const (
	serviceResource = `{apiVersion: v1, kind: Service, metadata: {name: "{{ .name }}"}, spec: {clusterIP: None, selector: {prpod/pr: "{{ .number }}"}, ports: [{port: 80}]}}`
	mapResource     = `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .name }}-settings", labels: {version: 2}}, data: {commit: "{{ .head_sha }}", title: "{{ .title }}"}}`
	podResource     = `{apiVersion: v1, kind: Pod, metadata: {name: "{{ .name }}-db"}, spec: {containers: [{name: db, image: db, resources: {limits: {cpu: 0.5}}}]}}`
)

func resourcesKey(all ...string) string { return "resources: [" + strings.Join(all, ", ") + "]" }

// awaitObjects waits for each "resource/name" to be there, or not.
func (r *rig) awaitObjects(there bool, paths ...string) {
	r.Helper()
	for _, path := range paths {
		resource, name, _ := strings.Cut(path, "/")
		await.True(r, fmt.Sprint(path, " to be there: ", there), func() bool {
			return (r.plane.JSON("GET", "v1").Namespace(r.namespace).Resource(resource).Name(name).Do(r.Context()).Error() == nil) == there
		})
	}
}

func (r *rig) awaitSetting(name, key, want string) {
	r.Helper()
	await.True(r, fmt.Sprintf("%s of %s to be %q", key, name, want), func() bool {
		object, err := r.plane.ConfigMaps(r.namespace).Get(r.Context(), name, metav1.GetOptions{})
		return err == nil && object.Data[key] == want
	})
}

func TestResources(t *testing.T) {
	bothWays(t, configured(resourcesKey(serviceResource, mapResource, podResource)), func(w way) {
		w.put("web-pr-2-settings", "{apiVersion: v1, kind: ConfigMap, data: {commit: theirs}}")
		w.tell(w.web.Open(), w.web.Open())
		w.awaitState("web-pr-1", preview.Ready, "")
		w.awaitComment(2, "| web | Failed |", "ConfigMap web-pr-2-settings: the name is taken")
		w.awaitSetting("web-pr-1-settings", "commit", w.tell(w.web.Push(1)).SHA)
		w.awaitObjects(true, "services/web-pr-1", "pods/web-pr-1-db")

		configured(resourcesKey(strings.Replace(mapResource, `, title: "{{ .title }}"`, "", 1), podResource))(w.rig)
		w.awaitObjects(false, "services/web-pr-1", "services/web-pr-2")
		w.awaitSetting("web-pr-1-settings", "title", "")
		w.tell(w.web.Close(1), w.web.Close(2))
		w.awaitObjects(false, "configmaps/web-pr-1-settings", "pods/web-pr-1-db", "pods/web-pr-2-db")
		w.awaitSetting("web-pr-2-settings", "commit", "theirs")
	})
}

func TestTheServingCommitKeepsItsResources(t *testing.T) {
	r := newRig(t, configured(resourcesKey(strings.Replace(mapResource, "settings", "{{ .head_short_sha }}", 1))))
	in := r.serve()
	first := in.deliver(r.web.Open())
	r.converged()
	second := in.deliver(r.pushWith(1, pending))
	r.awaitState("web-pr-1", preview.Starting, "")
	in.resync()
	r.awaitObjects(true, "configmaps/web-pr-1-"+second.SHA[:8], "configmaps/web-pr-1-"+first.SHA[:8])
	in.deliver(r.web.Push(1))
	r.awaitObjects(false, "configmaps/web-pr-1-"+second.SHA[:8], "configmaps/web-pr-1-"+first.SHA[:8])
}

func TestARefusalInNewWordsIsNoNews(t *testing.T) {
	r := newRig(t, func(r *rig) { r.configure(app("web", "acme/web", resourcesKey(serviceResource))) })
	r.api.refusesPatches.Store(true)
	r.web.Open()
	await.True(t, "the Pod to be noted", func() bool { r.prpod(2, "resync"); return r.record("web-pr-1").Serving != "" })
	before := r.record("web-pr-1").Object.ResourceVersion
	if r.prpod(2, "resync"); r.record("web-pr-1").Object.ResourceVersion != before {
		t.Errorf("the record was written again: %s", r.record("web-pr-1").Reason)
	}
}

func TestAMissingPullSecretIsNamed(t *testing.T) {
	r := newRig(t)
	r.write("prpod.yaml", r.configuration(`- {name: web, repository: acme/web, namespace: NAMESPACE, replicate: {deployment: shop, allowSecrets: [pull], images: {a: a}}}`))
	r.put("shop", `{apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {imagePullSecrets: [{name: pull}], containers: [{name: a, image: a}]}}}}`)
	in, opened := r.serve(), r.web.Open()
	r.podStatus.Store(opened.SHA, fakekubelet.NoImage)
	in.deliver(opened)
	r.awaitState("web-pr-1", preview.Failed, "cannot be pulled")
	r.put("from-the-kubelet", fmt.Sprintf(`{apiVersion: v1, kind: Event, type: Warning, involvedObject: {namespace: %s, uid: %s},
  message: "Unable to retrieve some image pull secrets (pull); attempting to pull the image may not succeed."}`, r.namespace, r.podUIDs("web")[0]))
	r.awaitState("web-pr-1", preview.Waiting, "lacks a Secret: create pull in")
}

func TestResyncRepairsResourcesAndIsOtherwiseSilent(t *testing.T) {
	r := newRig(t, func(r *rig) {
		r.configure(app("web", "acme/web", resourcesKey(serviceResource, mapResource, podResource)))
	})
	opened := r.web.Open()
	await.True(t, "a ready preview", func() bool { r.prpod(0, "resync"); return r.record("web-pr-1").State == preview.Ready })
	r.put("web-pr-1-settings", "{apiVersion: v1, kind: ConfigMap, data: {commit: changed, extra: kept}}")
	r.must(r.plane.Services(r.namespace).Delete(t.Context(), "web-pr-1", deleteNow))
	out, _ := r.prpod(2, "plan --detailed-exitcode")
	r.contains(out, "~ repair", "apply Service web-pr-1, apply ConfigMap web-pr-1-settings\n")
	r.awaitObjects(false, "services/web-pr-1")
	r.prpod(0, "resync")
	r.awaitSetting("web-pr-1-settings", "commit", opened.SHA)
	r.awaitObjects(true, "services/web-pr-1")

	writes, reads := r.api.writes.Load(), len(r.github.Requests("/pulls/1"))
	if r.prpod(0, "resync"); r.api.writes.Load() != writes || len(r.github.Requests("/pulls/1")) != reads {
		t.Error("a quiet resync wrote, or read the PR")
	}

	for resource, want := range map[string]string{
		strings.Replace(serviceResource, "ports", "prots", 1):                                                "prots",
		`{apiVersion: example.com/v1, kind: Widget, metadata: {name: "{{ .name }}"}}`:                        `no matches for kind "Widget"`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "{{ .name }}-all"}}`: "belongs to the whole cluster",
	} {
		r.configure(app("web", "acme/web", resourcesKey(resource)))
		out, _ := r.prpod(2, "resync")
		r.contains(out, "the cluster refused one of its resources", want)
	}
	r.configure(app("web", "acme/web", resourcesKey(mapResource)))
	r.prpod(0, "resync")
	r.configure(app("other", "acme/web", "filter: {labels: [never]}"))
	r.prpod(0, "remove web --yes")
	r.awaitObjects(false, "configmaps/web-pr-1-settings", "services/web-pr-1")
}
