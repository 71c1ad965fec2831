package cluster

import (
	"context"
	"io"

	corev1 "k8s.io/api/core/v1"
)

// Log opens a container's log. It has no time limit, since a log can be followed.
func (c *Core) Log(ctx context.Context, namespace, pod string, options corev1.PodLogOptions) (io.ReadCloser, error) {
	return c.watches.Get().Namespace(namespace).Resource("pods").Name(pod).SubResource("log").VersionedParams(&options, c.params).Stream(ctx)
}
