package cluster

import (
	"context"
	"maps"
	"net/http"
	"strings"

	"k8s.io/client-go/transport"

	"github.com/prpod/prpod/internal/stack"
)

type stackKey struct{}

// AsStack gives a context whose calls are made as a stack's account, which has rights in that stack's
// namespace alone. Whatever a PR's files ask for is sent this way. With "", calls are prpod's own again.
func AsStack(ctx context.Context, namespace string) context.Context {
	return context.WithValue(ctx, stackKey{}, namespace)
}

// StackOf returns the namespace that [AsStack] was given, or "".
func StackOf(ctx context.Context) string {
	namespace, _ := ctx.Value(stackKey{}).(string)
	return namespace
}

// impersonator lets all stacks share one client, and so one connection.
type impersonator struct{ next http.RoundTripper }

func (i impersonator) RoundTrip(request *http.Request) (*http.Response, error) {
	if namespace := StackOf(request.Context()); namespace != "" {
		request = request.Clone(request.Context())
		maps.DeleteFunc(request.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Impersonate-") })
		request.Header.Set(transport.ImpersonateUserHeader, stack.ApplyUser(namespace))
	}
	return i.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport, to close its idle connections.
func (i impersonator) WrappedRoundTripper() http.RoundTripper { return i.next }
