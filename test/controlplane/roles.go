package controlplane

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os/exec"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/prpod/prpod/internal/cli/rbac"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/proc"
)

// ApplyRoles creates what a prpod program prints for `rbac --standalone` and a configuration file.
func (p *Plane) ApplyRoles(ctx context.Context, prpod, configuration string) error {
	var printed bytes.Buffer
	cmd := exec.Command(prpod, "rbac", "--standalone", "--config", configuration)
	cmd.Env, cmd.Stdout = proc.Environment("KUBECONFIG="+p.Kubeconfig), &printed
	if err := proc.Run(ctx, cmd); err != nil {
		return err
	}
	for decoder := yaml.NewYAMLToJSONDecoder(&printed); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		body, _ := object.MarshalJSON() // it was decoded from JSON
		request := p.JSON("POST", object.GetAPIVersion()).NamespaceIfScoped(object.GetNamespace(), object.GetNamespace() != "")
		if err := request.Resource(rbac.GuessPlural(preview.Kind{Kind: object.GetKind()})).Body(body).Do(ctx).Error(); err != nil {
			return err
		}
	}
}
