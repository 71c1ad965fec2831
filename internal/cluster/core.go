// Package cluster connects to Kubernetes, and explains its errors.
package cluster

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

const callTimeout = 20 * time.Second

// Core has client-go's typed client for the core API group, and its dynamic client for the rest.
// The whole clientset would add a typed client for every group to each function's binary.
type Core struct {
	*corev1client.CoreV1Client
	watches                 *corev1client.CoreV1Client
	objects, watchedObjects *dynamic.DynamicClient
	mapper                  *restmapper.DeferredDiscoveryRESTMapper
}

// NewCore makes the client. It does not contact the cluster.
func NewCore(config *rest.Config) (*Core, error) {
	forWatches := rest.CopyConfig(config)
	forWatches.ContentType = runtime.ContentTypeProtobuf
	// The default of 5 calls a second would stretch a resync over minutes. Our concurrency
	// is bounded, and the server has flow control of its own.
	forWatches.QPS = -1
	forWatches.WarningHandlerWithContext = warningHandler{}
	forWatches.Timeout = 0
	forCalls := rest.CopyConfig(forWatches)
	forCalls.Timeout = callTimeout

	calls, callsErr := corev1client.NewForConfig(forCalls)
	watches, watchesErr := corev1client.NewForConfig(forWatches)
	objects, objectsErr := dynamic.NewForConfig(forCalls)
	watchedObjects, watchedErr := dynamic.NewForConfig(forWatches)
	kinds, kindsErr := discovery.NewDiscoveryClientForConfig(forCalls)
	if err := cmp.Or(callsErr, watchesErr, objectsErr, watchedErr, kindsErr); err != nil {
		return nil, fmt.Errorf("making a client for %s: %w", config.Host, err)
	}
	return &Core{
		CoreV1Client: calls, watches: watches, objects: objects, watchedObjects: watchedObjects,
		mapper: restmapper.NewDeferredDiscoveryRESTMapperWithContext(memory.NewMemCacheClientWithContext(kinds)),
	}, nil
}

// Watches is a client with no time limit, for informers.
func (c *Core) Watches() rest.Interface { return c.watches.RESTClient() }
