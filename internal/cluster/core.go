// Package cluster connects to Kubernetes, and explains its errors.
package cluster

import (
	"cmp"
	"fmt"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const callTimeout = 20 * time.Second

// Core has typed clients for the core API group, and client-go's dynamic client for the rest.
// client-go's own typed clients and its REST mapper each link every API group, and register them
// all at start-up. That doubles a function's start, and takes serve past its memory target.
type Core struct {
	calls, watches          *rest.RESTClient
	params                  runtime.ParameterCodec
	objects, watchedObjects *dynamic.DynamicClient
	// resources maps a [preview.Kind] to its answer from [Core.Resource].
	resources sync.Map
}

var coreScheme = sync.OnceValues(func() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, metav1.SchemeGroupVersion)
	return scheme, corev1.AddToScheme(scheme)
})

// NewCore makes the client. It does not contact the cluster.
func NewCore(config *rest.Config) (*Core, error) {
	scheme, err := coreScheme()
	if err != nil {
		return nil, err
	}

	forWatches := rest.CopyConfig(config)
	forWatches.APIPath = "/api"
	forWatches.GroupVersion = &corev1.SchemeGroupVersion
	forWatches.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	forWatches.ContentType = runtime.ContentTypeProtobuf
	// The default of 5 calls a second would stretch a resync over minutes. Our concurrency
	// is bounded, and the server has flow control of its own.
	forWatches.QPS = -1
	forWatches.WarningHandlerWithContext = warningHandler{}
	forWatches.Timeout = 0
	forWatches.Wrap(func(next http.RoundTripper) http.RoundTripper { return impersonator{next} })
	forCalls := rest.CopyConfig(forWatches)
	forCalls.Timeout = callTimeout

	calls, callsErr := rest.RESTClientFor(forCalls)
	watches, watchesErr := rest.RESTClientFor(forWatches)
	objects, objectsErr := dynamic.NewForConfig(forCalls)
	watchedObjects, watchedErr := dynamic.NewForConfig(forWatches)
	if err := cmp.Or(callsErr, watchesErr, objectsErr, watchedErr); err != nil {
		return nil, fmt.Errorf("making a client for %s: %w", config.Host, err)
	}
	return &Core{calls: calls, watches: watches, params: runtime.NewParameterCodec(scheme), objects: objects, watchedObjects: watchedObjects}, nil
}

// Watches is a client with no time limit, for informers.
func (c *Core) Watches() *rest.RESTClient { return c.watches }
