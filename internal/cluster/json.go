package cluster

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

// JSON starts a request to any API, such as "v1" or "apps/v1". Its reply is for [Decode].
func (c *Core) JSON(verb, apiVersion string) *rest.Request {
	root := "/api"
	if strings.Contains(apiVersion, "/") {
		root = "/apis"
	}
	return c.calls.Verb(verb).AbsPath(root, apiVersion).SetHeader("Accept", runtime.ContentTypeJSON).SetHeader("Content-Type", runtime.ContentTypeJSON)
}

// Decode makes the request and reads its reply.
func Decode[T any](ctx context.Context, request *rest.Request, into *T) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	data, _ := result.Raw()
	return json.Unmarshal(data, into)
}
