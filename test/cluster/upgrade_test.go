//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/release"
)

const columns = "--no-headers -o custom-columns=A:.apiVersion,K:.kind,S:.metadata.namespace,N:.metadata.name,O:.metadata.ownerReferences[0].kind"

// namesIn takes kubectl's columns, and leaves out what another object owns.
func namesIn(table string) sets.Set[string] {
	names := sets.New[string]()
	for line := range strings.Lines(table) {
		if cells := strings.Fields(line); cells[4] == "<none>" {
			names.Insert(strings.TrimSuffix(cells[1]+" "+strings.TrimPrefix(cells[2]+"/"+cells[3], "<none>/"), "/"))
		}
	}
	return names
}

// everything lists the whole cluster, but for the previews and for what Kubernetes and Knative keep by themselves.
func everything(t *testing.T) sets.Set[string] {
	resources := slices.DeleteFunc(strings.Fields(kubectl(t, "api-resources --verbs=list -o name")), func(name string) bool {
		kind, _, _ := strings.Cut(name, ".")
		return slices.Contains([]string{"events", "endpoints", "ipaddresses", "leases", "componentstatuses"}, kind)
	})
	all := namesIn(kubectl(t, "get -A -l app.kubernetes.io/managed-by!=prpod "+columns+" "+strings.Join(resources, ",")))
	for name := range all {
		if strings.HasSuffix(name, "/kube-root-ca.crt") || strings.HasPrefix(name, "ServiceAccount ") && strings.HasSuffix(name, "/default") {
			all.Delete(name)
		}
	}
	return all
}

// wantObjects fails unless the cluster has what it had before, and exactly these objects more.
func wantObjects(t *testing.T, before, more sets.Set[string]) {
	t.Helper()
	got, want := everything(t), before.Union(more)
	if !got.Equal(want) {
		t.Errorf("it has too many: %q\nand lacks: %q", sets.List(got.Difference(want)), sets.List(want.Difference(got)))
	}
	t.Logf("%d objects more than before", len(more))
}

// exported names the objects of an export, and some more. It fails the test if the cluster lacks one of the first.
func (s *shell) exported(flags string, more ...string) sets.Set[string] {
	s.run("prpod install --export " + flags + " > expected.yaml")
	return namesIn(kubectl(s, "get -f "+filepath.Join(s.dir, "expected.yaml")+" "+columns)).Insert(more...)
}

// team is a user with one app, whose Pod answers its PR's title.
type team struct {
	*shell
	net *internet
	web *fakegithub.Repository
}

func newTeam(t *testing.T, programs ...string) team {
	undeploy(t)
	world.shape = "unknown"
	s := newShell(t, programs...)
	u := team{shell: s, net: newInternet(s)}
	u.web = u.net.github.AddRepository("acme/web")
	u.net.address.Store(new(u.net.traefikAddress()))
	u.configure("")
	return u
}

func (u team) configure(keys string) {
	u.write("prpod.yaml", fmt.Sprintf(`{apiVersion: prpod/v1, url: "https://%s", %s apps: [{name: web, repository: acme/web, pod: {spec: {containers: [{name: app, image: %q, %s,
  ports: [{containerPort: 8080}], env: [{name: VERSION, value: "{{ .title }}"}]}]}}}]}`, domain, keys, world.image, restricted))
}

func (u team) storeCertificate() {
	kubectl(u, fmt.Sprintf("-n prpod create secret tls previews-tls --cert=%s/cert.pem --key=%[1]s/key.pem", u.dir))
}

// open delivers a new PR through Traefik, and returns its link.
func (u team) open(title string) string {
	u.Helper()
	opened := u.web.Open(titled(title))
	eventually(u, func() error { return u.net.github.Deliver(u.Context(), "https://prpod."+domain+"/webhook", opened) })
	return fmt.Sprintf("https://web-pr-%d.%s", opened.Number, domain)
}

// toOldAddress delivers to the bridge's own address.
func (u team) toOldAddress(change fakegithub.Change) error {
	public := u.net.github.Client
	defer func() { u.net.github.Client = public }()
	u.net.github.Client = world.inside
	return u.net.github.Deliver(u.Context(), bridge, change)
}

func (u team) runsAPreview(title string) {
	u.Helper()
	awaitAnswer(u, u.net.github.Client, u.open(title), "", title)
}

const given = "PRPOD_GITHUB_TOKEN=" + fakegithub.Token + " PRPOD_WEBHOOK_SECRET=" + fakegithub.Secret + " "

var stored = []string{"Secret prpod/prpod-github", "Secret prpod/prpod-webhook", "Secret prpod/previews-tls", "ConfigMap prpod/prpod-install"}

var ofNATS = []string{"Secret prpod/prpod-nats", "PersistentVolumeClaim prpod/data-nats-0"}

func TestInstallFromAnExport(t *testing.T) {
	u := newTeam(t, filepath.Join(world.dir, "prpod"), "kubectl", "openssl")
	u.configure("login: {github: true},")
	before, images := everything(t), u.makeImages()
	key, err := u.net.github.InstallApp(time.Hour)
	must(t, err)
	u.write("app.pem", key)
	u.write("webhook-secret.txt", fakegithub.Secret+"\n")
	u.write("client-secret.txt", fakegithub.ClientSecret+"\n")
	u.net.github.SetCallback("https://prpod." + domain + "/login/callback")
	u.web.Permit("dev", "write")

	blocks := blocksOf(t, "installing.md", "## GitOps")
	u.run(strings.Replace(blocks[0], "--export", "--export"+images, 1))
	u.run(strings.NewReplacer("=123456", "="+fakegithub.AppID+" --from-literal=PRPOD_GITHUB_URL="+u.net.github.URL, "Iv23example", fakegithub.ClientID).Replace(blocks[1]))
	u.storeCertificate()
	kubectl(t, "-n prpod wait --for=condition=Available --timeout=5m deployment/router deployment/dispatch deployment/console")
	link := u.open("from an export")
	awaitAppsComment(t, u.web, 1, "| web | Ready")
	b := u.net.openBrowser()
	b.Visit(link)
	b.SignInToGitHub("dev")
	b.Shows("from an export")

	u.run("prpod uninstall --yes")
	wantObjects(t, before, nil)
}

func TestInstallOverTheLastRelease(t *testing.T) {
	u := newTeam(t, filepath.Join(world.dir, "prpod"))
	before, images := everything(t), u.makeImages()
	sources, last := t.TempDir(), release.All()[len(release.All())-1]
	must(t, last.Unpack(t.Context(), sources))
	_, err := run(append(strings.Fields(given), "PRPOD_GITHUB_URL="+u.net.github.URL), "",
		"task", "--dir", sources, "deploy", "CONFIG="+filepath.Join(u.dir, "prpod.yaml"), "COMPONENTS=ingress warm restore")
	must(t, err)
	u.storeCertificate()
	opened := u.web.Open(titled("older"))
	must(t, u.toOldAddress(opened))
	awaitAnswer(t, u.net.github.Client, "https://web-pr-1."+domain, "", "older")
	const kept = "get -o jsonpath={..uid}{..data} -n "
	pod, password := kubectl(t, kept+"previews pods"), kubectl(t, kept+"prpod secret/prpod-nats")
	kubectl(t, `-n previews patch resourcequota previews -p {"spec":{"hard":{"pods":"7"}}}`)

	u.run("prpod install --yes"+images, "Update the installation", "ingress, restore, warm", "0 faults")
	all := u.exported("--with ingress,warm,restore"+images, slices.Concat(stored, ofNATS)...)
	wantObjects(t, before, all)
	if kubectl(t, kept+"previews pods") != pod || kubectl(t, kept+"prpod secret/prpod-nats") != password || kubectl(t, "-n previews get resourcequota previews -o jsonpath={.spec.hard.pods}") != "7" {
		t.Error("the preview's Pod, the password or the quota has changed")
	}
	u.runsAPreview("upgraded")
	must(t, u.toOldAddress(u.web.Close(1)))
	awaitOutput(t, podsOf("previews", "web", 1), empty)

	u.run("prpod install --yes --without restore,warm", "0 faults")
	wantObjects(t, before, all.Delete("CronJob prpod/restore", "ServiceAccount prpod/restore", "ClusterRole prpod-restore", "ClusterRoleBinding prpod-restore",
		"ValidatingAdmissionPolicy prpod-restore", "ValidatingAdmissionPolicyBinding prpod-restore"))

	u.run("prpod install --yes --mode standalone", "0 faults")
	wantObjects(t, before, u.exported("--mode standalone --with ingress"+images, slices.Concat(stored, ofNATS)...))
	u.runsAPreview("standalone")

	u.run("prpod uninstall --yes")
	wantObjects(t, before, nil)
}

func TestInstallFromARelease(t *testing.T) {
	u := newTeam(t, "tar", "gzip", "sha256sum")
	before, platform := everything(t), "linux/"+runtime.GOARCH
	_, err := run([]string{"PLATFORMS=" + platform, "IMAGE_PLATFORMS=" + platform}, "", "task", "release", "VERSION=v0.0.1")
	must(t, err)
	dist := filepath.Join(world.root, "dist")
	u.run(fmt.Sprintf("cd %s && sha256sum --check checksums.txt && tar -xzf prpod_*.tar.gz -C %s --strip-components=1", dist, u.bin), "prpod-knative.yaml: OK")
	if manifest, err := os.ReadFile(filepath.Join(dist, "prpod-knative.yaml")); err != nil || strings.Contains(string(manifest), "ko://") {
		t.Errorf("the one-file manifest lacks an image: %v", err)
	}
	printed := u.run(given+"prpod install --yes", "Install prpod v0.0.1", "Add the webhook on GitHub")
	u.net.follow(u.shell, printed)
	wantObjects(t, before, u.exported("--with ingress", slices.Concat(stored, ofNATS)...))
	u.runsAPreview("from a release")
	u.run("prpod uninstall --yes")
	wantObjects(t, before, nil)
}

func TestInstallOfATaggedVersionKnowsItsImages(t *testing.T) {
	s := newShell(t, "go", "git")
	s.useLocalSource()("tag", "v0.0.1")
	s.run("go install github.com/prpod/prpod/cmd/prpod@latest && prpod init --url " + domain + " && prpod install --export > all.yaml")
	if !strings.Contains(s.read("all.yaml"), "image: ghcr.io/prpod/prpod/pr-opened:v0.0.1\n") {
		t.Error(s.read("all.yaml"))
	}
}
