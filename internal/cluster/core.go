// Package cluster connects to Kubernetes and words its failures for a person.
package cluster

import (
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

const callTimeout = 20 * time.Second

// Core has typed clients for the core API group alone. client-go's clientset registers every
// group at start-up, which a function would pay for each time it wakes.
type Core struct {
	calls, watches *rest.RESTClient
	params         runtime.ParameterCodec
	plurals        sync.Map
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

	config = rest.CopyConfig(config)
	config.APIPath = "/api"
	config.GroupVersion = &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeProtobuf
	// The default of 5 calls a second would stretch a resync over minutes. Our concurrency
	// is bounded, and the server has flow control of its own.
	config.QPS = -1
	config.WarningHandlerWithContext = warningHandler{}
	config.Timeout = 0
	watches, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for %s: %w", config.Host, err)
	}
	config.Timeout = callTimeout
	calls, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for %s: %w", config.Host, err)
	}
	return &Core{calls: calls, watches: watches, params: runtime.NewParameterCodec(scheme)}, nil
}

// Watches is a client with no time limit, for informers.
func (c *Core) Watches() *rest.RESTClient { return c.watches }
