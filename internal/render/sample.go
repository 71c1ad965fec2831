package render

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/preview"
)

// sampleNumber is a PR number that no real preview is likely to have.
const sampleNumber = 9999999

// samplePull is linked to a made-up PR of each app that its templates could not be filled in without.
func (s Source) samplePull(number int) *preview.Pull {
	linked := map[string]int{}
	for _, name := range s.App.Named() {
		if s.App.Addresses(name) && s.App.Config().App(name).Fallback == nil {
			linked[name] = number
		}
	}
	return &preview.Pull{
		Linked: linked, Repository: s.App.Repository, Number: number, HeadSHA: strings.Repeat("0123456789", 4),
		Title: "Sample", Author: "octocat", Branch: "sample", TargetBranch: "main",
	}
}

// SamplePull is the made-up PR of [Source.Sample].
func (s Source) SamplePull() *preview.Pull { return s.samplePull(sampleNumber) }

// Sample renders a made-up PR, for checks that need no real one.
func (s Source) Sample() *preview.Bundle {
	bundle := s.Bundle(s.SamplePull())
	if bundle.Pod != nil {
		bundle.Pod.Name = s.App.Ref(sampleNumber).Name()
	}
	return bundle
}

// PodOf returns a bundle's Pod, or the reason why it has none.
func PodOf(bundle *preview.Bundle) (*corev1.Pod, error) {
	switch {
	case !bundle.Refusal.IsZero():
		return nil, bundle.Refusal
	case bundle.Pod == nil:
		return nil, bundle.NoPod
	}
	return bundle.Pod, nil
}
