package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/cli/rbac"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/report/text"
)

// Removal is all that an uninstall will delete.
type Removal struct {
	client   *client
	instance string
	// own is prpod's namespace, and previews the one that it made for them. Either may be nil.
	own, previews *object
	// outside is what the installation has in other namespaces, and in none.
	outside []*object
	// records counts the previews in each of the apps' namespaces.
	records map[string]int
	stacks  []*object
}

// PrepareRemoval changes nothing. instance may be "" unless the configuration is gone.
func PrepareRemoval(ctx context.Context, target *cluster.Target, instance string) (*Removal, error) {
	r := &Removal{client: newClient(target), instance: instance, records: map[string]int{}}
	if err := r.findInstallation(ctx); err != nil {
		return nil, cluster.ExplainToPerson(err)
	}
	if r.instance == "" && len(namespacesWithRoles(r.outside)) > 0 {
		return nil, errors.New("the configuration is gone, so it is not known which previews are this installation's: give --instance (to the task, INSTANCE), which is default unless you chose one")
	}
	return r, cluster.ExplainToPerson(r.findPreviews(ctx))
}

func (r *Removal) findInstallation(ctx context.Context) error {
	c := r.client
	earlier, _ := c.readRecord(ctx) // a damaged one must not stand in the way
	installed, err := c.listInstalled(ctx, earlier.Kinds)
	if err != nil {
		return err
	}
	for _, o := range installed {
		isOurs := wasAppliedByUs(o) || is(o, rightsKinds()...) && (o.GetNamespace() == "" || o.GetLabels()[rbac.LabelInstallation] != "")
		if isOurs && o.GetNamespace() != Namespace && cmp.Or(o.GetLabels()[rbac.LabelInstallation], Namespace) == Namespace {
			r.outside = append(r.outside, o)
		}
	}
	r.instance = cmp.Or(r.instance, instanceOf(installed))
	r.own, err = get[object](ctx, c, preview.NamespaceKind, "", Namespace)
	if err != nil {
		return err
	}
	previews, err := get[object](ctx, c, preview.NamespaceKind, "", config.DefaultNamespace)
	if previews != nil && previews.GetLabels()[labelPartOf] == "prpod" {
		r.previews = previews
	}
	return err
}

// instanceOf looks at the configuration, and then at the copy of the last good one.
func instanceOf(installed []*object) string {
	if configuration := find(installed, configMapKind, Namespace); configuration != nil && configuration.GetLabels()[preview.LabelInstance] != "" {
		return configuration.GetLabels()[preview.LabelInstance]
	}
	var status struct{ Instance string }
	if stored := find(installed, configMapKind, "prpod-status"); stored != nil {
		data, _, _ := unstructured.NestedString(stored.Object, "data", "status.json")
		_ = json.Unmarshal([]byte(data), &status) // a damaged one names none
	}
	return status.Instance
}

func (r *Removal) findPreviews(ctx context.Context) (err error) {
	if r.instance == "" {
		return nil
	}
	for _, namespace := range namespacesWithRoles(r.outside) {
		records, err := list[corev1.ConfigMap](ctx, r.client, configMapKind, namespace, preview.Selector(r.instance))
		if err != nil {
			return err
		}
		r.records[namespace] = len(slices.DeleteFunc(records, func(o corev1.ConfigMap) bool {
			record, _ := preview.DecodeRecord(&o)
			return record.Blank() || record.State.DeletesData()
		}))
	}
	r.stacks, err = r.client.objects(ctx, preview.NamespaceKind, "", preview.LabelManagedBy+"="+preview.ManagedBy+","+preview.LabelStack+"="+r.instance)
	return err
}

// IsEmpty reports whether there is nothing to delete.
func (r *Removal) IsEmpty() bool {
	return r.own == nil && r.previews == nil && len(r.outside)+len(r.stacks) == 0
}

// Describe prints what will be deleted.
func (r *Removal) Describe(out io.Writer) {
	fmt.Fprintf(out, "Delete from %s:\n\n", r.client.Target)
	for _, namespace := range namespacesWithRoles(r.outside) {
		if count := r.records[namespace]; count > 0 {
			fmt.Fprintf(out, "  - %s in the namespace %s, with all volume claims\n", text.Count(count, "preview"), namespace)
		}
	}
	for _, stack := range r.stacks {
		fmt.Fprintf(out, "  - the namespace %s, with its data\n", stack.GetName())
	}
	if r.own != nil {
		fmt.Fprintf(out, "  - the namespace %s, with its Secrets: the GitHub credential, the keys and any certificate\n", Namespace)
	}
	if r.previews != nil {
		fmt.Fprintf(out, "  - the namespace %s, with its Secrets, unless it has other Pods or volumes\n", r.previews.GetName())
	}
	counts := map[string]int{}
	for _, o := range r.outside {
		counts[o.GetKind()]++
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, fmt.Sprintf("%s (%d)", kind, counts[kind]))
	}
	if len(kinds) > 0 {
		fmt.Fprintf(out, "  - its objects of these kinds: %s\n", strings.Join(kinds, ", "))
	}
	fmt.Fprintln(out)
}
