package cluster

import (
	"context"
	"fmt"
	"slices"
)

type warningsKey struct{}

// Warnings collects what the server warns of, such as a Pod Security level that an object would miss.
type Warnings []string

// Collect gives a context for calls that are made one after another. Without it, warnings are dropped.
func (w *Warnings) Collect(ctx context.Context) context.Context {
	return context.WithValue(ctx, warningsKey{}, w)
}

type warningHandler struct{}

func (warningHandler) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	text = fmt.Sprintf("%.1000s", text)
	if w, ok := ctx.Value(warningsKey{}).(*Warnings); ok && text != "" && !slices.Contains(*w, text) {
		*w = append(*w, text)
	}
}
