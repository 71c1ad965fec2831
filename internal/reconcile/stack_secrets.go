package reconcile

import (
	"context"
	"encoding/base64"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/plan"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// A stack's namespace has two kinds of Secret of prpod's own: its bundle, and its generated values.
const (
	labelBundle    = "prpod/bundle"
	labelOrder     = "prpod/order"
	labelGenerated = "prpod/generated"
	ownSecretKey   = "content"
)

func ownSecret(ref preview.Ref, name string, marks labels.Set, data []byte) *unstructured.Unstructured {
	secret := &unstructured.Unstructured{Object: map[string]any{"data": map[string]any{ownSecretKey: base64.StdEncoding.EncodeToString(data)}}}
	secret.SetAPIVersion(preview.SecretKind.APIVersion)
	secret.SetKind(preview.SecretKind.Kind)
	secret.SetNamespace(preview.StackNamespace(ref))
	secret.SetName(preview.ReservedPrefix + name)
	secret.SetLabels(labels.Merge(ref.Labels(), marks))
	return secret
}

// ownSecrets goes by the names too, since a chart's Secret can have any label.
func (p *pass) ownSecrets(ctx context.Context, ref preview.Ref, selector string) ([]unstructured.Unstructured, error) {
	secrets, err := p.Cluster.Objects(asStack(ctx, ref, true), preview.StackNamespace(ref), preview.SecretKind, selector)
	return slices.DeleteFunc(secrets, func(secret unstructured.Unstructured) bool { return !isReserved(secret) }), err
}

func isReserved(object unstructured.Unstructured) bool {
	return strings.HasPrefix(object.GetName(), preview.ReservedPrefix)
}

func contentOf(secret unstructured.Unstructured) []byte {
	encoded, _, _ := unstructured.NestedString(secret.Object, "data", ownSecretKey)
	data, _ := base64.StdEncoding.DecodeString(encoded) // the server has encoded it
	return data
}

// saveBundle also deletes the bundles of earlier rollouts, of which the record has all that still matters.
func (p *pass) saveBundle(ctx context.Context, ref preview.Ref, order int, data []byte) error {
	digest := preview.BundleDigest(data)
	secret := ownSecret(ref, "bundle."+digest, labels.Set{labelBundle: digest, labelOrder: strconv.Itoa(order)}, data)
	secret.Object["immutable"] = true
	if _, err := p.Cluster.ApplyObject(asStack(ctx, ref, true), secret); err != nil && !apierrors.IsConflict(err) {
		return err
	}
	older, err := p.ownSecrets(ctx, ref, labelOrder+"<"+strconv.Itoa(order))
	for i := range older {
		err = errors.Join(err, p.Cluster.DeleteObject(asStack(ctx, ref, true), &older[i]))
	}
	return err
}

// loadBundle answers [plan.Plan.Load].
func (p *pass) loadBundle(ctx context.Context, in *plan.Input, digest string) error {
	secrets, err := p.ownSecrets(ctx, in.Ref, labelBundle+"="+digest)
	if err == nil && len(secrets) == 0 {
		// Either it is lost, or a later rollout has replaced it. The plan's write of the record tells which.
		err = noteStored(in, digest, nil)
	} else if err == nil {
		err = noteStored(in, digest, contentOf(secrets[0]))
	}
	if err != nil {
		return failure("reading the stored bundle", in.Ref, err)
	}
	return nil
}

func noteStored(in *plan.Input, digest string, data []byte) error {
	manifests, err := preview.DecodeBundle(data, digest)
	if in.Stored == nil {
		in.Stored = map[string][]preview.Manifest{}
	}
	in.Stored[digest] = manifests
	return err
}

// keptValues is a stack's generated values, with the resourceVersion of their Secret.
type keptValues struct {
	stack.Generated
	version string
}

func (p *pass) readGenerated(ctx context.Context, ref preview.Ref) (keptValues, error) {
	secrets, err := p.ownSecrets(ctx, ref, labelGenerated)
	if err != nil || len(secrets) == 0 {
		return keptValues{}, err
	}
	generated, err := stack.DecodeGenerated(contentOf(secrets[0]))
	return keptValues{Generated: generated, version: secrets[0].GetResourceVersion()}, err
}

// saveGenerated fails with a conflict if another pass has stored values since they were read.
func (p *pass) saveGenerated(ctx context.Context, ref preview.Ref, kept keptValues, generated stack.Generated) error {
	if len(generated.Values) == 0 || reflect.DeepEqual(kept.Generated, generated) {
		return nil
	}
	data, err := generated.Encode()
	if err != nil {
		return err
	}
	secret := ownSecret(ref, "generated", labels.Set{labelGenerated: "true"}, data)
	secret.SetResourceVersion(kept.version)
	_, err = p.Cluster.ApplyObject(asStack(ctx, ref, true), secret)
	return err
}

// hideSecrets takes the values of a stack's Secrets out of the server's answer, which may quote them.
func hideSecrets(in *plan.Input, err error, warnings cluster.Warnings) (cluster.Warnings, error) {
	if err == nil && len(warnings) == 0 {
		return nil, nil
	}
	var values []string
	for _, manifests := range in.Stored {
		for _, m := range manifests {
			values = append(values, stack.SecretValues(m.Content)...)
		}
	}
	for i := range warnings {
		warnings[i] = stack.Hide(warnings[i], values)
	}
	if err != nil {
		err = rewordedError{text: stack.Hide(err.Error(), values), cause: err}
	}
	return warnings, err
}

type rewordedError struct {
	text  string
	cause error
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.cause }
