package compose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/preview"
)

// This file lets services reach each other by name.

// labelService is on a service's Pods.
const labelService = "app.kubernetes.io/name"

var notInDNSName = regexp.MustCompile(`[^a-z0-9]+`)

// dnsName makes a name that a Service may have. It leaves room for the endings of other objects' names.
func dnsName(name string) string {
	name = strings.Trim(notInDNSName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	if name == "" || name[0] < 'a' {
		name = "s" + name
	}
	return strings.TrimRight(fmt.Sprintf("%.52s", name), "-")
}

// addHostNames adds a Service for each name that a service has on Compose's network. Each is
// headless: the name then stands for the Pod's own address, on any port.
func (c *converter) addHostNames() error {
	owners := map[string]string{}
	for _, service := range c.services() {
		if other, taken := owners[dnsName(service.Name)]; taken {
			return c.fail(service, "", "it and the service %s would both be named %s in Kubernetes: rename one", other, dnsName(service.Name))
		}
		owners[dnsName(service.Name)] = service.Name
	}
	for _, service := range c.services() {
		if c.isAwaited(service) {
			continue
		}
		for _, host := range c.hostsOf(service) {
			name := dnsName(host)
			if cmp.Or(owners[name], service.Name) != service.Name {
				c.note("the name %s leads to the service %s, and not also to %s", host, owners[name], service.Name)
				continue
			}
			owners[name] = service.Name
			if name != strings.ToLower(host) {
				c.renamed[host] = name
				c.note("%s is %s in cluster DNS, and is renamed where variables, commands and mounted files have it as a host", host, name)
			}
			c.add(service, preview.Kind{APIVersion: "v1", Kind: "Service"}, &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Name: name},
				Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: labelsOf(service), Ports: c.portsOf(service)},
			})
		}
	}
	return nil
}

func labelsOf(service types.ServiceConfig) map[string]string {
	return map[string]string{labelService: dnsName(service.Name)}
}

func (c *converter) hostsOf(service types.ServiceConfig) []string {
	var aliases []string
	for _, network := range service.Networks {
		if network != nil {
			aliases = append(aliases, network.Aliases...)
		}
	}
	for _, other := range c.project.Services {
		for _, link := range other.Links {
			if target, alias, _ := strings.Cut(link, ":"); target == service.Name {
				aliases = append(aliases, alias)
			}
		}
	}
	slices.Sort(aliases)
	return slices.DeleteFunc(append([]string{service.Name, service.ContainerName, service.Hostname}, aliases...), func(name string) bool { return name == "" })
}

// portsOf lists the TCP ports that a service declares, and those that the stack's expose gives it.
func (c *converter) portsOf(service types.ServiceConfig) (ports []corev1.ServicePort) {
	add := func(text, name string) {
		number, err := strconv.ParseInt(strings.TrimSuffix(text, "/tcp"), 10, 32)
		if err == nil && !slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return int64(p.Port) == number }) {
			ports = append(ports, corev1.ServicePort{Name: dnsName(cmp.Or(name, fmt.Sprint("tcp-", number))), Port: int32(number)})
		}
	}
	for _, port := range service.Ports {
		if port.Protocol != "udp" {
			add(fmt.Sprint(port.Target), port.Name)
		}
	}
	for _, port := range service.Expose {
		add(port, "")
	}
	for _, expose := range c.Spec.Expose {
		isPublished := slices.ContainsFunc(service.Ports, func(p types.ServicePortConfig) bool { return p.Published == expose.Port })
		if expose.Service == service.Name && !isPublished {
			add(expose.Port, "")
		}
	}
	return ports
}
