// Package fetch gives a render what it asks for, since the renderer itself may read and fetch nothing.
package fetch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
	"github.com/prpod/prpod/internal/stack"
)

// maxRounds bounds how often a render may ask for more. Each level of references takes a round.
const maxRounds = 30

// Fetcher is safe for concurrent use.
type Fetcher struct {
	Renderer stack.Renderer
	Git      Git
	Cache    *Cache
}

// Commit gives the files of a PR's stack. sourceCommit is "" unless the ref of its source has been resolved.
func (f *Fetcher) Commit(spec *stack.Spec, pull preview.Pull, sourceCommit string) *Commit {
	commit := &Commit{Git: f.Git, Cache: f.Cache, Repository: pull.Repository, SHA: pull.HeadSHA}
	if source := spec.Source; source != nil {
		commit.Repository, commit.SHA, commit.Ref = cmp.Or(repo.Name(source.Repository), pull.Repository), sourceCommit, source.Ref
	}
	return commit
}

// Inputs is where the answers to one render come from.
type Inputs struct {
	Tree Tree
	// ChartSources are the prefixes that a chart's dependencies may come from.
	ChartSources []string
	// LookUp lists the objects of one kind in the preview's namespace. It is nil if there is none.
	LookUp func(context.Context, preview.Kind) ([]unstructured.Unstructured, error)
}

// Render renders until nothing is lacking. What is wrong with the files is a [stack.Failure].
func (f *Fetcher) Render(ctx context.Context, request stack.Request, inputs Inputs) (*stack.Result, error) {
	request.Files, request.Charts, request.Lookups = map[string]stack.File{}, map[string][]byte{}, map[string][]unstructured.Unstructured{}
	files := newCollector(inputs.Tree, request.Files)
	needs := firstNeeds(request.Spec)
	var took time.Duration
	for range maxRounds {
		if err := files.collect(ctx, needs.Files); err != nil {
			return nil, err
		}
		for _, chart := range needs.Charts {
			data, err := f.chart(ctx, chart, request.Spec.Helm, inputs.ChartSources)
			if err == nil {
				err = files.count(0, int64(len(data)))
			}
			if err != nil {
				return nil, err
			}
			request.Charts[chart.String()] = data
		}
		if err := lookUp(ctx, &request, needs.Lookups, inputs); err != nil {
			return nil, err
		}
		result, err := f.Renderer.Render(ctx, &request)
		switch {
		case err != nil:
			return nil, err
		case result.Failure != "":
			return nil, stack.Failure(stack.Hide(result.Failure, secretsIn(&request)))
		case result.Needs.Empty():
			return result, nil
		}
		needs, took = result.Needs, took+result.Took
		if took > stack.MaxTime {
			return nil, stack.TooSlow(stack.MaxTime)
		}
	}
	return nil, stack.Failf("the files refer to each other over %d levels, which is the limit: use fewer", maxRounds)
}

// firstNeeds is what a render is sure to ask for, which saves most charts a second round.
func firstNeeds(spec stack.Spec) (needs stack.Needs) {
	switch {
	case spec.Manifests != nil:
		needs.Files = []stack.Need{{Path: spec.Manifests.Path, Whole: true}}
	case spec.Helm != nil:
		needs.Lookups = []preview.Kind{preview.SecretKind}
		for _, name := range spec.Helm.ValuesFiles {
			needs.Files = append(needs.Files, stack.Need{Path: name})
		}
		if spec.Helm.Chart != "" {
			needs.Charts = []stack.Chart{{Address: spec.Helm.Chart, Version: spec.Helm.Version}}
		} else {
			needs.Files = append(needs.Files, stack.Need{Path: spec.Helm.Path, Whole: true})
		}
	}
	return needs
}

func lookUp(ctx context.Context, request *stack.Request, kinds []preview.Kind, inputs Inputs) (err error) {
	for _, kind := range kinds {
		var objects []unstructured.Unstructured
		if inputs.LookUp != nil {
			if objects, err = inputs.LookUp(ctx, kind); err != nil {
				return fmt.Errorf("listing the %.60s objects for lookup: %w", kind.Kind, err)
			}
		}
		request.Lookups[stack.LookupKey(kind)] = objects
	}
	return nil
}

// secretsIn lists the secret values that a render has been given.
func secretsIn(request *stack.Request) []string {
	values := request.Generated.Texts()
	for _, secret := range request.Lookups[stack.LookupKey(preview.SecretKind)] {
		values = append(values, stack.SecretValues(&secret)...)
	}
	return values
}
