// Package deploy holds the manifests, which `prpod install` has built in.
package deploy

import "embed"

// Files has this folder's manifests and kustomizations.
//
//go:embed common knative standalone previews.yaml
var Files embed.FS
