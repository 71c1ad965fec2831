package install

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview"
)

// This file chooses the way in from the wildcard name to the router, and who issues its certificate.

const (
	// routeName is that of the Ingress, the HTTPRoute and the Certificate.
	routeName = "previews"
	tlsSecret = "previews-tls"
	noIssuer  = "none"
)

type gateway struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Listeners []listener `json:"listeners"`
	} `json:"spec"`
	Status struct {
		Addresses []struct {
			Value string `json:"value"`
		} `json:"addresses"`
	} `json:"status"`
}

type listener struct {
	Hostname      string `json:"hostname"`
	Protocol      string `json:"protocol"`
	AllowedRoutes struct {
		Namespaces struct {
			From     string                `json:"from"`
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"namespaces"`
	} `json:"allowedRoutes"`
}

// takesRoutes reports whether a listener of a Gateway in some namespace takes prpod's route.
func (s *survey) takesRoutes(l listener, namespace string) bool {
	switch allowed := l.AllowedRoutes.Namespaces; allowed.From {
	case "All":
		return true
	case "Selector":
		selector, err := metav1.LabelSelectorAsSelector(allowed.Selector)
		return err == nil && selector.Matches(s.ownLabels)
	}
	return namespace == Namespace
}

func (g gateway) String() string { return g.Namespace + "/" + g.Name }

type issuer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		SelfSigned *struct{} `json:"selfSigned"`
		ACME       *struct {
			Server  string   `json:"server"`
			Solvers []solver `json:"solvers"`
		} `json:"acme"`
	} `json:"spec"`
}

type solver struct {
	DNS01 *struct{} `json:"dns01"`
}

func (i issuer) String() string { return i.Kind + "/" + i.Name }

// isTrusted reports whether the issuer is known to give a wildcard that browsers and GitHub trust. ACME gives one only by DNS-01.
func (i issuer) isTrusted() bool {
	acme := i.Spec.ACME
	return acme != nil && !strings.Contains(acme.Server, "staging") && slices.ContainsFunc(acme.Solvers, func(s solver) bool { return s.DNS01 != nil })
}

// mayBeTrusted is also true for a company's own authority.
func (i issuer) mayBeTrusted() bool {
	return i.isTrusted() || i.Spec.ACME == nil && i.Spec.SelfSigned == nil
}

func (s *survey) findWaysIn(ctx context.Context, c *client) error {
	var errs [5]error
	var own []issuer
	var secret *metav1.PartialObjectMetadata
	s.ingressClasses, errs[0] = c.listClasses(ctx, preview.Kind{APIVersion: "networking.k8s.io/v1", Kind: "IngressClass"}, "ingressclass.kubernetes.io/is-default-class")
	s.gateways, errs[1] = list[gateway](ctx, c, gatewayKind, "", "")
	s.issuers, errs[2] = list[issuer](ctx, c, preview.Kind{APIVersion: certificateKind.APIVersion, Kind: "ClusterIssuer"}, "", "")
	own, errs[3] = list[issuer](ctx, c, preview.Kind{APIVersion: certificateKind.APIVersion, Kind: "Issuer"}, Namespace, "")
	secret, errs[4] = get[metav1.PartialObjectMetadata](ctx, c, preview.SecretKind, Namespace, tlsSecret)
	s.issuers = append(s.issuers, own...)
	s.hasCertificate = secret != nil || find(s.installed, certificateKind, routeName) != nil
	return errors.Join(errs[:]...)
}

func wildcard(cfg *config.Config) string { return "*." + cfg.URL.Hostname() }

// gatewaysFor lists those with a listener for this host name that prpod's route can attach to.
func (s *survey) gatewaysFor(cfg *config.Config, hostname string) (names []string) {
	for _, g := range s.gateways {
		if slices.ContainsFunc(g.Spec.Listeners, func(l listener) bool {
			return l.Hostname == hostname && strings.EqualFold(l.Protocol, cfg.URL.Scheme) && s.takesRoutes(l, g.Namespace)
		}) {
			names = append(names, g.String())
		}
	}
	return names
}

// usableGateways prefers those that are made for the wildcard to those that take any host.
func (s *survey) usableGateways(cfg *config.Config) []string {
	if exact := s.gatewaysFor(cfg, wildcard(cfg)); len(exact) > 0 {
		return exact
	}
	return s.gatewaysFor(cfg, "")
}

func (s *survey) issuersThat(are func(issuer) bool) (names []string) {
	for _, i := range s.issuers {
		if are(i) {
			names = append(names, i.String())
		}
	}
	return names
}

// suggestWayIn returns the component for a first installation, or "".
func (s *survey) suggestWayIn(cfg *config.Config) string {
	switch {
	case config.IsLocal(cfg.URL.Hostname()):
		return ""
	case len(s.gatewaysFor(cfg, wildcard(cfg))) > 0:
		return "gateway"
	case len(s.ingressClasses.names) > 0:
		return "ingress"
	case len(s.usableGateways(cfg)) > 0:
		return "gateway"
	}
	return ""
}

// noteWayIn takes the class and the Gateway from an installation that has not remembered them.
func (s *survey) noteWayIn(c *Choices) {
	if ingress := find(s.installed, ingressKind, routeName); ingress != nil && c.IngressClass == "" {
		c.IngressClass, _, _ = unstructured.NestedString(ingress.Object, "spec", "ingressClassName")
	}
	if route := find(s.installed, routeKind, routeName); route != nil && c.Gateway == "" {
		for _, parent := range preview.ItemsAt(route.Object, "spec", "parentRefs") {
			namespace, _ := parent["namespace"].(string)
			name, _ := parent["name"].(string)
			c.Gateway = cmp.Or(c.Gateway, cmp.Or(namespace, Namespace)+"/"+name)
		}
	}
}

// settleWayIn checks the names that the flags give, and fills in those that they leave open.
func (p *Plan) settleWayIn(c *Choices, problems *Problems) {
	found, classes := p.found, p.found.ingressClasses
	// Some controllers have no IngressClass, so a name is checked only against a list that has any.
	if p.IngressClass != "" && len(classes.names) > 0 && !slices.Contains(classes.names, p.IngressClass) {
		problems.add("--ingress-class is %s, and the cluster has only %s", p.IngressClass, strings.Join(classes.names, ", "))
	}
	if p.Gateway != "" && !slices.ContainsFunc(found.gateways, func(g gateway) bool { return g.String() == p.Gateway }) {
		problems.add("--gateway is %s, which `kubectl get gateways -A` does not list: write one as NAMESPACE/NAME", p.Gateway)
	}
	if p.Issuer != "" && c.Issuer != noIssuer && !slices.ContainsFunc(found.issuers, func(i issuer) bool { return i.String() == c.Issuer }) {
		problems.add("--issuer is %s, which does not exist: name a ClusterIssuer, or Issuer/NAME for one in the namespace %s", c.Issuer, Namespace)
	}
	if p.Exact {
		return
	}
	if c.has("ingress") && c.IngressClass == "" && find(found.installed, ingressKind, routeName) == nil {
		c.IngressClass = classes.preferred
		if c.IngressClass == "" && len(classes.names) > 1 {
			problems.add("the cluster has no default ingress class: give --ingress-class one of %s", strings.Join(classes.names, ", "))
		}
	}
	if c.has("gateway") && c.Gateway == "" {
		if usable := found.usableGateways(p.Config); len(usable) == 1 {
			c.Gateway = usable[0]
		} else {
			problems.add("%d Gateways take routes for %s from the namespace %s: name one with --gateway NAMESPACE/NAME", len(usable), wildcard(p.Config), Namespace)
		}
	}
	if usable := found.issuersThat(issuer.isTrusted); c.Issuer == "" && p.lacksCertificate(*c) && len(usable) == 1 {
		c.Issuer = usable[0]
	}
}

// lacksCertificate is only for an Ingress. A Gateway has its own certificates.
func (p *Plan) lacksCertificate(c Choices) bool {
	return c.has("ingress") && p.Config.URL.Scheme == "https" && !p.found.hasCertificate && !c.hasIssuer()
}
