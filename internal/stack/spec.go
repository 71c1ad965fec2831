// Package stack is the model of a stack: an app's own Helm chart, kustomization, manifests or Compose
// file. It links neither a client nor a renderer. The folders below it do the work:
//
//	fetch    gathers the files, charts and lookups that a render asks for
//	sandbox  runs a render in a process of its own
//	engine   is what that process runs
//	fence    checks the objects that come out
package stack

import "encoding/json"

// Spec is an app's key stack. Exactly one of its first four fields is set.
type Spec struct {
	Helm      *Helm    `json:"helm,omitempty"`
	Kustomize *Folder  `json:"kustomize,omitempty"`
	Manifests *Folder  `json:"manifests,omitempty"`
	Compose   *Compose `json:"compose,omitempty"`

	// Source is nil for the PR's own commit.
	Source *Source `json:"source,omitempty"`
	// Omit has entries such as "Certificate" and "Certificate/shop".
	Omit []string `json:"omit,omitempty"`
	// AllowKinds has entries such as "postgresql.cnpg.io/Cluster".
	AllowKinds  []string          `json:"allowKinds,omitempty"`
	Images      map[string]string `json:"images,omitempty"`
	Secrets     []string          `json:"secrets,omitempty"`
	ForkSecrets []string          `json:"forkSecrets,omitempty"`
	Expose      []Expose          `json:"expose,omitempty"`
}

// Helm names a chart by its Path in the repository, or by the address Chart.
type Helm struct {
	Path        string   `json:"path,omitempty"`
	Chart       string   `json:"chart,omitempty"`
	Version     string   `json:"version,omitempty"`
	ValuesFiles []string `json:"valuesFiles,omitempty"`
	// Values is a JSON object, which only the chart knows the shape of.
	Values json.RawMessage `json:"values,omitempty"`
}

// Folder is a path from the repository's root.
type Folder struct {
	Path string `json:"path"`
}

// Compose names Compose files, and the variables that they may use.
type Compose struct {
	Files       []string          `json:"files"`
	Environment map[string]string `json:"environment,omitempty"`
}

// Source is another place for the files. An empty Ref is the default branch.
type Source struct {
	Repository string `json:"repository,omitempty"`
	Ref        string `json:"ref,omitempty"`
}

// Expose gives a Service a link. The first of a list is the preview's own link, and has no Name.
type Expose struct {
	Name    string `json:"name,omitempty"`
	Service string `json:"service"`
	// Port is a number or a name. Without one, the Service's port "http" serves, or else its first.
	Port string `json:"port,omitempty"`
}
