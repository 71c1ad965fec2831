package install

import (
	"context"
	"errors"
	"slices"

	authorization "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/preview"
)

// survey is what a cluster has, before a run.
type survey struct {
	knative, openShift, prometheusOperator bool
	mayCreatePolicies                      bool

	ingressClasses, storageClasses classes
	gateways                       []gateway
	issuers                        []issuer
	// hasCertificate is true if the wildcard certificate is there, or someone has asked for it.
	hasCertificate bool

	namespaces []string
	// ownLabels are those that prpod's namespace has, or will have.
	ownLabels labels.Set
	// isEnding is true while prpod's namespace is being deleted.
	isEnding bool
	// hasStacks is true if a stack's namespace exists. previewNamespaces are those of the installation's that have previews.
	hasStacks         bool
	previewNamespaces []string

	record record
	// installed has all that may be the installation's, whoever applied it.
	installed []*object
	secrets   secrets
	// config is the configuration that is in force. It is nil if there is none that works.
	config *config.Config
}

func (c *client) survey(ctx context.Context, instance string) (*survey, error) {
	s := &survey{}
	var err error
	s.record, err = c.readRecord(ctx)
	if err != nil {
		return nil, err
	}
	s.installed, err = c.listInstalled(ctx, s.record.Kinds)
	if err != nil {
		return nil, err
	}
	s.secrets, err = c.readSecrets(ctx)
	if err != nil {
		return nil, err
	}
	if snapshot, err := Configuration(ctx, c.Target, load.Follow); err == nil {
		s.config = snapshot.Config
	}
	return s, errors.Join(s.findAddOns(ctx, c), s.findWaysIn(ctx, c), s.findPreviews(ctx, c, instance), s.askForRights(ctx, c))
}

// listInstalled lists prpod's own namespace, and what has its label elsewhere.
func (c *client) listInstalled(ctx context.Context, further []preview.Kind) (installed []*object, _ error) {
	for _, kind := range preview.AddKinds(ownKinds(), further...) {
		served, err := c.lookUp(ctx, kind)
		if served == nil {
			if err != nil {
				return nil, err
			}
			continue
		}
		found, err := c.objects(ctx, kind, "", partOfPrpod)
		if err == nil && served.Namespaced {
			var unlabeled []*object // as the first release's components were
			unlabeled, err = c.objects(ctx, kind, Namespace, labelPartOf+"!=prpod")
			found = append(found, unlabeled...)
		}
		if err != nil {
			return nil, err
		}
		installed = append(installed, found...)
	}
	return installed, nil
}

func (s *survey) findAddOns(ctx context.Context, c *client) error {
	var errs []error
	serves := func(kind preview.Kind) bool {
		served, err := c.lookUp(ctx, kind)
		errs = append(errs, err)
		return served != nil
	}
	s.knative, s.prometheusOperator = serves(knativeKind), serves(monitorKind) && serves(alertsKind)
	s.openShift = serves(preview.Kind{APIVersion: "security.openshift.io/v1", Kind: "SecurityContextConstraints"})
	var err error
	s.storageClasses, err = c.listClasses(ctx, preview.Kind{APIVersion: "storage.k8s.io/v1", Kind: "StorageClass"}, "storageclass.kubernetes.io/is-default-class")
	return errors.Join(append(errs, err)...)
}

func (s *survey) findPreviews(ctx context.Context, c *client, instance string) error {
	namespaces, err := c.Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	s.ownLabels = labels.Set{corev1.LabelMetadataName: Namespace, labelPartOf: "prpod"}
	for _, namespace := range namespaces.Items {
		if namespace.Name == Namespace {
			s.ownLabels, s.isEnding = labels.Merge(namespace.Labels, s.ownLabels), namespace.DeletionTimestamp != nil
		}
		s.namespaces = append(s.namespaces, namespace.Name)
		s.hasStacks = s.hasStacks || namespace.Labels[preview.LabelStack] == instance
	}
	for _, namespace := range namespacesWithRoles(s.installed) {
		has, err := c.hasAny(ctx, "v1", "configmaps", namespace, preview.Selector(instance))
		if err != nil {
			return err
		}
		if has {
			s.previewNamespaces = append(s.previewNamespaces, namespace)
		}
	}
	return nil
}

func (s *survey) askForRights(ctx context.Context, c *client) error {
	served, err := c.lookUp(ctx, policyKind)
	if served == nil {
		return err
	}
	right := authorization.ResourceAttributes{Verb: "create", Group: policyKind.GroupKind().Group, Resource: served.Name}
	s.mayCreatePolicies, err = c.Allows(ctx, authorization.SubjectAccessReviewSpec{ResourceAttributes: &right})
	return err
}

// classes are a cluster's ingress classes, or its storage classes.
type classes struct {
	names []string
	// preferred is the default one, or else the only one, or "".
	preferred  string
	hasDefault bool
}

func (c *client) listClasses(ctx context.Context, kind preview.Kind, defaultAnnotation string) (found classes, _ error) {
	all, err := list[metav1.PartialObjectMetadata](ctx, c, kind, "", "")
	for _, class := range all {
		found.names = append(found.names, class.Name)
		if isDefault := class.Annotations[defaultAnnotation] == "true"; isDefault || len(all) == 1 {
			found.preferred, found.hasDefault = class.Name, isDefault
		}
	}
	slices.Sort(found.names)
	return found, err
}
