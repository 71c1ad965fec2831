package controlplane

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/prpod/prpod/test/await"
)

// Follow tells the handler of a namespace's objects until ctx ends, and returns once it has listed
// them. A bare watch would not do: it can end at once if the server's cache is behind.
func (p *Plane) Follow(ctx context.Context, resource, namespace string, handler cache.ResourceEventHandler) error {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(p.Watches(), resource, namespace, fields.Everything()),
		Handler:       handler,
	})
	go informer.RunWithContext(ctx)
	return await.Until(ctx, await.Patience, func() error {
		if !informer.HasSynced() {
			return fmt.Errorf("the %s of %s are not listed yet", resource, namespace)
		}
		return nil
	})
}
