//go:build cluster

package cluster

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/samples"
)

// linkedApps has front, which calls the Pod back and the stack store by their addresses, and back also
// through a gateway of staging.
func linkedApps() string {
	for _, name := range []string{"front", "back", "store"} {
		world.repositories[name] = world.github.AddRepository("acme/" + name)
	}
	world.repositories["store"].Merge(samples.Shop())
	return fmt.Sprintf(`- {name: front, repository: acme/front, minReady: 0s, linkedPRs: {dependsOn: true}, pod: {spec: {containers: [{name: app, image: %[1]q, ports: [{containerPort: 8080}],
    env: [{name: BACK, value: '{{ address "back" }}'}, {name: STORE, value: '{{ address "store" }}'}, {name: GATEWAY, value: "http://gateway.%[2]s.svc"}]}]}}}
- {name: back, repository: acme/back, minReady: 0s, fallback: "http://staging.%[2]s.svc", pod: {spec: {containers: [{name: app, image: %[1]q, ports: [{containerPort: 8080}],
    env: [{name: VERSION, value: "{{ .title }}"}]}]}}}
- {name: store, repository: acme/store, minReady: 0s, fallback: "http://staging.%[2]s.svc", stack: {kustomize: {path: kustomize/preview}, images: {shop: %[3]q}}}
`, world.image, scratch, shopImage("{{ .head_sha }}"))
}

// startStaging runs back as staging has it, and a gateway that knows nothing of prpod but back's shared host.
func startStaging(t *testing.T) {
	for name, env := range map[string]string{
		"staging": "{name: VERSION, value: staging}",
		"gateway": fmt.Sprintf("{name: BACK, value: %q}, {name: HOST, value: back.previews.test}", router),
	} {
		_, err := run(nil, fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{port: 80, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: %[1]s}}, spec: {containers: [{name: app, image: %[2]q, env: [%[3]s]}]}}`,
			name, world.image, env), "kubectl", "-n", scratch, "apply", "-f", "-")
		must(t, err)
	}
}

func linkedPRs(t *testing.T) {
	t.Parallel()
	startStaging(t)
	front, back := world.repositories["front"], world.repositories["back"]
	deliver := func(changes ...fakegithub.Change) {
		for _, change := range changes {
			must(t, world.github.Deliver(t.Context(), bridge, change))
		}
	}
	resync := func(repository string) {
		_, err := run(nil, "", filepath.Join(world.dir, "kn-service-invoke"), "resync", "-n", "prpod", "--repository", repository)
		must(t, err)
	}
	shows := func(number int, want string) {
		t.Helper()
		awaitAnswer(t, world.inside, router+"/back/", host("front", number), want)
		awaitAnswer(t, world.inside, router+"/gateway/back/", host("front", number), want)
	}

	store := openShop(t, "store", bridge)
	deliver(back.Open(titled("one")), back.Open(titled("two")))
	deliver(front.Open(func(pr *fakegithub.PR) { pr.Body = "Depends-On: acme/back#2, acme/store#1" }), front.Open())
	shows(1, "two")
	awaitAnswer(t, world.inside, router+"/store/", host("front", 1), "v0")
	shows(2, "staging") // and not back's PR 2

	deliver(front.Describe(2, "Depends-On: acme/back#1"))
	shows(2, "one")
	deliver(back.MergePR(1))
	shows(2, "staging")
	awaitComment(t, "front", 2, "`acme/back#1` was merged")

	// The same again, with both webhooks lost.
	front.Describe(2, "Depends-On: acme/back#2")
	resync("acme/front")
	shows(2, "two")
	back.MergePR(2)
	resync("acme/back")
	shows(1, "staging")
	shows(2, "staging")

	deliver(front.Close(1), front.Close(2))
	store.close()
}
