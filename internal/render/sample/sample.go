// Package sample renders an app for a made-up PR, for checks that need no real one.
package sample

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/cluster/resources"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/render/replica"
)

// number is one that no real preview is likely to have.
const number = 9999999

// Preview is what prpod would make.
type Preview struct {
	Pod       *corev1.Pod
	Resources []resources.Object
}

// Of reads the cluster only for an app that replicates.
func Of(ctx context.Context, core *cluster.Core, app *config.App) (_ *Preview, err error) {
	var original *replica.Copy
	if app.Replicate != nil {
		if original, err = (replica.Reader{Core: core}).Copy(ctx, app.Replicate); err != nil {
			return nil, err
		}
	}
	pull := preview.Pull{
		Repository: app.Repository, Number: number, HeadSHA: strings.Repeat("0123456789", 4),
		Title: "Sample", Author: "octocat", Branch: "sample", TargetBranch: "main",
	}
	record := &preview.Record{
		Pull: pull, Wanted: &preview.Rollout{Pull: pull, Generation: 1, Order: 1},
		Object: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: app.Ref(number).Name(), UID: uuid.NewUUID()}},
	}
	var p Preview
	if p.Pod, err = plan.MakePod(app, original, record, record.Wanted); err == nil {
		p.Resources, err = resources.Wanted(app, record)
	}
	return &p, err
}

// Template is a Pod that a preview runs, by itself or through a resource.
type Template struct {
	// Of is "" for the preview's own Pod, and else names the resource.
	Of string
	corev1.PodTemplateSpec
}

// Templates lists the preview's own Pod first.
func (p *Preview) Templates() []Template {
	all := []Template{{PodTemplateSpec: corev1.PodTemplateSpec{ObjectMeta: p.Pod.ObjectMeta, Spec: p.Pod.Spec}}}
	for _, object := range p.Resources {
		for _, path := range [][]string{nil, {"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}} {
			t := Template{Of: resources.Name(object)}
			fields, _, _ := unstructured.NestedMap(object.Object, path...)
			if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &t.PodTemplateSpec) == nil && len(t.Spec.Containers) > 0 {
				all = append(all, t)
			}
		}
	}
	return all
}
