// Package stacks tests the apps whose previews come from a chart, a kustomization or a Compose file.
package stacks

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	images = `images: {shop: "shop:{{ .head_sha }}"}`
	chart  = `helm: {path: chart}, ` + images + `, expose: [{service: web}, {name: api, service: api}]`
	// small is the sample's kustomization: a Deployment, its Service and its ConfigMap.
	small = `kustomize: {path: kustomize/preview}, ` + images
)

func newRig(t *testing.T, shape rig.Shape) *rig.Stacks {
	s := &rig.Stacks{}
	rig.New(t, rig.WithStacks(s, shape))
	return s
}

func stack(keys string) string { return "stack: {" + keys + "}" }

// secretValue reads one key of a Secret in a PR's namespace.
func secretValue(s *rig.Stacks, number int, name, key string) string {
	s.Helper()
	encoded, _, _ := unstructured.NestedString(s.Get(number, "v1 Secret", name).Object, "data", key)
	value, err := base64.StdEncoding.DecodeString(encoded)
	s.Must(err)
	return string(value)
}

// awaitAnswer waits until a link is answered by a container, with this name and image.
func awaitAnswer(s *rig.Stacks, router, host, want string) (reply rig.Reply) {
	s.Helper()
	await.NoError(s, func() (err error) {
		reply, err = rig.Call(s.Context(), http.MethodGet, "http://"+router, "", "Host", host+".localhost")
		if err == nil && reply.Body != want {
			err = fmt.Errorf("%s answers %d %.200q, want %q", host, reply.Status, reply.Body, want)
		}
		return err
	})
	return reply
}

// awaitNoNamespace is for PR 1.
func awaitNoNamespace(s *rig.Stacks) {
	s.Helper()
	await.True(s, "the namespace to go", func() bool { return s.StackNamespace(1) == nil })
}
