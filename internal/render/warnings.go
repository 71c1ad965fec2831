package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// Warning is about a template that works, but probably not as its author meant.
type Warning struct{ Problem, Fix string }

func (w Warning) String() string { return w.Problem + ": " + w.Fix }

// Warnings lists what `plan` and `doctor` say about the app's templates. isShared is as for [Source.Bundles].
func (s Source) Warnings(isShared func(claim string) bool) []Warning {
	sample := s.Sample()
	s = s.withSharedClaims(isShared, sample)
	warnings := slices.Concat(s.tagWarnings(sample), s.rollingWarnings(sample), s.sharingWarnings(sample), s.selectorWarnings(sample), s.emptyDirWarnings(sample))
	objects, _ := s.App.Render(&sample.Pull).Resources() // each preview reports a template that fails
	for _, object := range objects {
		if preview.HookOf(object).LeftOut {
			warnings = append(warnings, Warning{
				Problem: fmt.Sprintf("its %s is left out, since prpod runs no hook for a delete, a rollback, a test or a failure", general(preview.KeyOf(object).String())),
				Fix:     "remove it, or its hook annotation",
			})
		}
	}
	return warnings
}

// general puts N in the place of the sample's PR number.
func general(text string) string { return strings.ReplaceAll(text, fmt.Sprint(sampleNumber), "N") }

func (s Source) rollingWarnings(sample *preview.Bundle) (warnings []Warning) {
	const danger = "so a push runs two Pods on one volume, which can destroy its data"
	if s.App.Strategy == config.RollingUpdate && sample.Pod != nil {
		if claims := s.soleClaims(sample, &sample.Pod.Spec); len(claims) > 0 {
			warnings = append(warnings, Warning{
				Problem: fmt.Sprintf("its Pod writes to the claim %s under strategy: RollingUpdate, %s", general(claims[0]), danger),
				Fix:     "remove strategy, unless two Pods may write there at once",
			})
		}
	}
	for _, m := range sample.Manifests {
		if m.Is(preview.Deployment) && rollsOnPurpose(m.Content) && len(s.soleClaimsOf(sample, m)) > 0 {
			warnings = append(warnings, Warning{
				Problem: fmt.Sprintf("its %s writes to a claim and has a rolling update, %s", general(m.String()), danger),
				Fix:     "remove its spec.strategy, unless two Pods may write there at once",
			})
		}
	}
	return warnings
}

// sharingWarnings is for the claims that two parts of one commit write to, such as the Pod and a migration.
func (s Source) sharingWarnings(sample *preview.Bundle) (warnings []Warning) {
	writers := map[string]string{}
	for _, template := range Templates(sample) {
		name := cmp.Or(template.Of, "Pod")
		for _, claim := range s.soleClaims(sample, &template.Spec) {
			if first, taken := writers[claim]; taken {
				warnings = append(warnings, Warning{
					Problem: general(fmt.Sprintf("its %s and its %s both write to the claim %s, and may run at the same time", first, name, claim)),
					Fix:     "unless they can share it, mount it readOnly in one of them, or make a Job an init container of the Pod",
				})
			}
			writers[claim] = name
		}
	}
	return warnings
}

// selectorWarnings is for the Services that [narrowServices] cannot narrow.
func (s Source) selectorWarnings(sample *preview.Bundle) (warnings []Warning) {
	another := Templates(s.Bundle(s.samplePull(sampleNumber - 1)))
	for _, m := range sample.Manifests {
		if selector := selectorOf(m); len(selector) > 0 && len(selectedBy(selector, another)) > 0 {
			warnings = append(warnings, Warning{
				Problem: fmt.Sprintf("its %s selects the Pods of every PR", general(m.String())),
				Fix:     `put "{{ .name }}" in a label of its selector, and in the same label of its Pods`,
			})
		}
	}
	return warnings
}
