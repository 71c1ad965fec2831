// Package compose turns Compose files into Kubernetes objects.
package compose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// converter is one render of a Compose project.
type converter struct {
	*stack.Reader
	project *types.Project
	sources []source
	// renamed maps a host name that Kubernetes does not allow to the one that takes its place.
	renamed map[string]string
	// claims maps a claim's name to the volume or the folder that it stands for.
	claims map[string]string
	result stack.Result
}

// source is a parsed Compose file, for finding lines.
type source struct {
	name string
	root *yaml.Node
}

// Render returns the objects of the request's Compose files.
func Render(r *stack.Reader) (*stack.Result, error) {
	c := &converter{Reader: r, renamed: map[string]string{}, claims: map[string]string{}}
	if err := c.load(); err != nil {
		return nil, err
	}
	for _, name := range c.project.DisabledServiceNames() {
		c.note("the service %s is left out, since COMPOSE_PROFILES has none of its profiles", name)
	}
	for name := range c.project.Jobs {
		c.note("the job %s is left out: write it as a service that another awaits with service_completed_successfully", name)
	}
	if err := c.addHostNames(); err != nil {
		return nil, err
	}
	var faults []string
	for _, service := range c.services() {
		if err := c.addService(service); err != nil {
			faults = append(faults, err.Error()) // the rest may need files, or have faults, too
		}
	}
	if err := c.chooseExposed(); err != nil {
		faults = append(faults, err.Error())
	}
	if len(faults) > 0 {
		return nil, stack.Failure(strings.Join(faults, ". "))
	}
	slices.Sort(c.result.Notes)
	return &c.result, nil
}

// services lists the services in the order of their names.
func (c *converter) services() (all []types.ServiceConfig) {
	for _, name := range slices.Sorted(maps.Keys(c.project.Services)) {
		all = append(all, c.project.Services[name])
	}
	return all
}

// add adds an object, unless it has been added for another service.
func (c *converter) add(service types.ServiceConfig, kind preview.Kind, object runtime.Object) {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object) // Kubernetes' own types always convert
	content := &unstructured.Unstructured{Object: fields}
	content.SetAPIVersion(kind.APIVersion)
	content.SetKind(kind.Kind)
	if !slices.ContainsFunc(c.result.Objects, func(o stack.Object) bool { return preview.KeyOf(o.Content) == preview.KeyOf(content) }) {
		c.result.Objects = append(c.result.Objects, stack.Object{Source: c.place(service, ""), Content: content})
	}
}

func (c *converter) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.result.Notes, text) {
		c.result.Notes = append(c.result.Notes, text)
	}
}

// fail reports a fault of a service, at one of its keys.
func (c *converter) fail(service types.ServiceConfig, key, format string, args ...any) error {
	return stack.Failf("%s: the service %s: %s", c.place(service, key), service.Name, fmt.Sprintf(format, args...))
}

// place is the file and line of a service's key, or else of the service.
func (c *converter) place(service types.ServiceConfig, key string) (place string) {
	for _, file := range c.sources {
		_, services := entry(file.root, "services")
		name, keys := entry(services, service.Name)
		if at, _ := entry(keys, key); at != nil {
			return fmt.Sprintf("%s:%d", file.name, at.Line)
		}
		if name != nil && place == "" {
			place = fmt.Sprintf("%s:%d", file.name, name.Line)
		}
	}
	return cmp.Or(place, c.Spec.Compose.Files[0])
}

// chooseExposed turns the names of services in expose into those of their Services, and a published
// port into the container's. Without expose, it takes the only service that has ports.
func (c *converter) chooseExposed() error {
	c.result.Expose = slices.Clone(c.Spec.Expose)
	if len(c.result.Expose) == 0 {
		var published []string
		for _, service := range c.services() {
			if len(service.Ports) > 0 {
				published = append(published, service.Name)
			}
		}
		if len(published) != 1 {
			return stack.Failf("the link needs one service with ports, and there are %d (%s): name one in the stack's expose, as in [{service: web, port: 8080}]",
				len(published), cmp.Or(strings.Join(published, ", "), "none"))
		}
		c.result.Expose = []stack.Expose{{Service: published[0]}}
	}
	for i, expose := range c.result.Expose {
		ports := c.project.Services[expose.Service].Ports
		isTarget := slices.ContainsFunc(ports, func(p types.ServicePortConfig) bool { return fmt.Sprint(p.Target) == expose.Port })
		if at := slices.IndexFunc(ports, func(p types.ServicePortConfig) bool { return p.Published == expose.Port }); at >= 0 && !isTarget && expose.Port != "" {
			c.result.Expose[i].Port = fmt.Sprint(ports[at].Target)
		}
		if service, known := c.project.Services[expose.Service]; known && len(c.portsOf(service)) == 0 {
			return c.fail(service, "", "it declares no port for its link: give one in the stack's expose, as in [{service: %s, port: 8080}]", service.Name)
		}
		c.result.Expose[i].Service = dnsName(expose.Service)
	}
	return nil
}
