package compose

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/preview"
)

// addService adds a service's workload, and what that mounts.
func (c *converter) addService(service types.ServiceConfig) error {
	c.noteUnsupported(service)
	container, err := c.containerOf(service)
	pod := &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labelsOf(service), Annotations: map[string]string{}},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{container}, HostAliases: c.hostAliases(service),
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		},
	}
	if grace := service.StopGracePeriod; grace != nil {
		pod.Spec.TerminationGracePeriodSeconds = new(int64(seconds(grace, 0)))
	}
	if err := cmp.Or(err, c.addMounts(service, pod)); err != nil {
		return err
	}

	meta := metav1.ObjectMeta{Name: dnsName(service.Name)}
	if !c.isJob(service) {
		c.add(service, preview.Kind{APIVersion: "apps/v1", Kind: "Deployment"}, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(min(service.GetScale(), math.MaxInt32))), //nolint:gosec // it is bounded
			Selector: &metav1.LabelSelector{MatchLabels: labelsOf(service)}, Template: *pod,
		}})
		return nil
	}
	if c.isAwaited(service) {
		meta.Annotations = map[string]string{"helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-weight": strconv.Itoa(c.jobsBefore(service, map[string]bool{}))}
	} else {
		c.note(`the service %s runs as a Job, which must end, since it has restart: "no" and nothing uses it`, service.Name)
	}
	pod.Spec.RestartPolicy, pod.Spec.Containers[0].ReadinessProbe = corev1.RestartPolicyNever, nil
	// The further tries stand in for a wait for the services that it depends on.
	c.add(service, preview.Kind{APIVersion: "batch/v1", Kind: "Job"}, &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{BackoffLimit: new(int32(2)), Template: *pod}})
	return nil
}

// isAwaited reports whether another service waits for this one to finish.
func (c *converter) isAwaited(service types.ServiceConfig) bool {
	return slices.ContainsFunc(c.services(), func(other types.ServiceConfig) bool {
		return other.DependsOn[service.Name].Condition == types.ServiceConditionCompletedSuccessfully
	})
}

// isJob reports whether a service is meant to end. Servers are also written with restart: "no", so
// that counts only for one that nothing would reach.
func (c *converter) isJob(service types.ServiceConfig) bool {
	isNeeded := slices.ContainsFunc(c.services(), func(other types.ServiceConfig) bool { return other.Name != service.Name && uses(other, service.Name) })
	isServer := isNeeded || service.HealthCheck != nil || len(c.portsOf(service)) > 0
	return c.isAwaited(service) || service.Restart == types.RestartPolicyNo && !isServer
}

// uses reports whether a service depends on another, or names it in a variable.
func uses(service types.ServiceConfig, name string) bool {
	values := slices.Collect(maps.Values(service.Environment.ToMapping()))
	return service.DependsOn[name].Condition != "" || hasWord(strings.Join(values, " "), name)
}

// jobsBefore counts the Jobs that a service depends on, also through other services. A Job has more
// than any that it must follow.
func (c *converter) jobsBefore(service types.ServiceConfig, seen map[string]bool) (count int) {
	for name := range service.DependsOn {
		other, enabled := c.project.Services[name]
		if !enabled || seen[name] {
			continue
		}
		seen[name] = true
		count += c.jobsBefore(other, seen)
		if c.isAwaited(other) {
			count++
		}
	}
	return count
}

func (c *converter) containerOf(service types.ServiceConfig) (corev1.Container, error) {
	container := corev1.Container{
		Name: dnsName(service.Name), Image: service.Image, WorkingDir: service.WorkingDir,
		Command: c.arguments(service.Entrypoint), Args: c.arguments(service.Command), Stdin: service.StdinOpen, TTY: service.Tty,
		ReadinessProbe: c.probeOf(service.HealthCheck), Resources: resourcesOf(service), SecurityContext: c.securityOf(service),
	}
	if service.Entrypoint != nil && len(service.Entrypoint) == 0 {
		container.Command, container.Args = container.Args, nil // an empty entrypoint drops the image's
	}
	environment, err := c.environmentOf(service)
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		value := c.renameHosts(name, environment[name])
		c.noteOldNames(service, "the variable "+name, value)
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: escape(value)})
	}
	c.noteOldNames(service, "the command", strings.Join(slices.Concat(container.Command, container.Args), " "))
	if image, set := c.imageFor(service); set {
		container.Image = image
	} else if _, byName := c.Spec.ImageFor(service.Image); service.Build != nil && !byName {
		if service.Image == "" {
			return container, c.fail(service, "build", `prpod builds no image: have your CI push one, and add it to the stack's images, as in {%s: "ghcr.io/acme/%s:{{ .head_sha }}"}`, service.Name, container.Name)
		}
		c.note("the service %s is not built, and runs the image that it names, since the stack's images has none for it", service.Name)
	}
	return container, err
}

// imageFor returns the entry of images for a service, or else for the one that builds its image.
func (c *converter) imageFor(service types.ServiceConfig) (image string, set bool) {
	image, set = c.Spec.Images[service.Name]
	for _, builder := range c.services() {
		if !set && builder.Build != nil && builder.Image != "" && builder.Image == service.Image {
			image, set = c.Spec.Images[builder.Name]
		}
	}
	return image, set
}

func (c *converter) arguments(words []string) (escaped []string) {
	before := ""
	for _, word := range words {
		escaped, before = append(escaped, escape(c.renameHosts(before, word))), word
	}
	return escaped
}

// escape keeps the kubelet from reading $(NAME) and $$ as its own.
func escape(text string) string {
	if strings.Contains(text, "$(") || strings.Contains(text, "$$") {
		return strings.ReplaceAll(text, "$", "$$")
	}
	return text
}

// probeOf asks at least every 5 s, since Docker's 30 s would hold up each start. It allows as long for failures.
func (c *converter) probeOf(check *types.HealthCheckConfig) *corev1.Probe {
	if check == nil || check.Disable || len(check.Test) < 2 {
		return nil
	}
	command := check.Test[1:]
	if check.Test[0] == "CMD-SHELL" {
		command = []string{"/bin/sh", "-c", strings.Join(command, " ")}
	}
	interval := seconds(check.Interval, 30)
	period, retries := min(interval, 5), int32(min(*cmp.Or(check.Retries, new(uint64(3))), 1000)) //nolint:gosec // it is bounded
	return &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: c.arguments(command)}},
		PeriodSeconds: period, TimeoutSeconds: seconds(check.Timeout, 30), FailureThreshold: max(1, retries*interval/period),
	}
}

func seconds(d *types.Duration, otherwise int32) int32 {
	if d == nil {
		return otherwise
	}
	return int32(min(max(1, time.Duration(*d).Seconds()), 3600))
}

// resourcesOf always requests something beside a limit, or Kubernetes would reserve the whole limit.
func resourcesOf(service types.ServiceConfig) corev1.ResourceRequirements {
	limit := types.Resource{NanoCPUs: types.NanoCPUs(service.CPUS), MemoryBytes: service.MemLimit}
	request := types.Resource{MemoryBytes: service.MemReservation}
	if deploy := service.Deploy; deploy != nil {
		limit, request = *cmp.Or(deploy.Resources.Limits, &limit), *cmp.Or(deploy.Resources.Reservations, &request)
	}
	request.NanoCPUs, request.MemoryBytes = cmp.Or(request.NanoCPUs, min(limit.NanoCPUs, 0.01)), cmp.Or(request.MemoryBytes, min(limit.MemoryBytes, 64<<20))
	return corev1.ResourceRequirements{Limits: resourceList(limit), Requests: resourceList(request)}
}

func resourceList(r types.Resource) corev1.ResourceList {
	list := corev1.ResourceList{}
	if r.NanoCPUs > 0 {
		list[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(math.Round(float64(r.NanoCPUs)*1000)), resource.DecimalSI)
	}
	if r.MemoryBytes > 0 {
		list[corev1.ResourceMemory] = *resource.NewQuantity(int64(r.MemoryBytes), resource.BinarySI)
	}
	return list
}

// securityOf passes capabilities and privileged on, so that Pod Security decides about them.
func (c *converter) securityOf(service types.ServiceConfig) *corev1.SecurityContext {
	var context corev1.SecurityContext
	user, group, _ := strings.Cut(service.User, ":")
	context.RunAsUser, context.RunAsGroup = idOf(user), idOf(group)
	if service.User != "" && context.RunAsUser == nil {
		c.note("the service %s runs as its image's user, since Kubernetes takes a user only by number", service.Name)
	}
	if group != "" && context.RunAsGroup == nil {
		c.note("the service %s runs without its group, since Kubernetes takes a group only by number", service.Name)
	}
	if service.ReadOnly {
		context.ReadOnlyRootFilesystem = new(true)
	}
	if service.Privileged {
		context.Privileged = new(true)
	}
	if len(service.CapAdd)+len(service.CapDrop) > 0 {
		context.Capabilities = &corev1.Capabilities{Add: capabilities(service.CapAdd), Drop: capabilities(service.CapDrop)}
	}
	if slices.ContainsFunc(service.SecurityOpt, isNoNewPrivileges) {
		context.AllowPrivilegeEscalation = new(false)
	}
	if context == (corev1.SecurityContext{}) {
		return nil
	}
	return &context
}

func isNoNewPrivileges(option string) bool {
	return strings.HasPrefix(option, "no-new-privileges") && !strings.HasSuffix(option, "false")
}

func idOf(name string) *int64 {
	if name == "root" {
		return new(int64(0))
	}
	if id, err := strconv.ParseInt(name, 10, 32); err == nil {
		return &id
	}
	return nil
}

func capabilities(names []string) (all []corev1.Capability) {
	for _, name := range names {
		all = append(all, corev1.Capability(strings.TrimPrefix(strings.ToUpper(name), "CAP_")))
	}
	return all
}

func (c *converter) hostAliases(service types.ServiceConfig) (aliases []corev1.HostAlias) {
	for _, host := range slices.Sorted(maps.Keys(service.ExtraHosts)) {
		for _, address := range service.ExtraHosts[host] {
			if address == "host-gateway" {
				c.note("the service %s cannot reach %s, since a preview has no Docker host", service.Name, host)
			} else {
				aliases = append(aliases, corev1.HostAlias{IP: address, Hostnames: []string{host}})
			}
		}
	}
	return aliases
}
