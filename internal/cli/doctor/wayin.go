package doctor

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// conditions is the status of a Certificate, or of an HTTPRoute for one of its Gateways.
type conditions struct {
	Conditions []metav1.Condition `json:"conditions"`
}

// checkWayIn asks cert-manager and the Gateway what they have made of the installation's objects, if it has any.
func (d *Doctor) checkWayIn(ctx context.Context) {
	type object struct {
		metav1.ObjectMeta `json:"metadata"`
		Status            struct {
			conditions
			Parents []conditions `json:"parents"`
		} `json:"status"`
	}
	certificates, err := list[object](ctx, d, "cert-manager.io/v1", "certificates", d.Namespace, "")
	d.check("certificates").unread(err)
	for _, certificate := range certificates {
		switch c, ready := d.check("Certificate %s", certificate.Name), meta.FindStatusCondition(certificate.Status.Conditions, "Ready"); {
		case ready == nil:
			c.skip("cert-manager has not looked at it yet", "")
		case ready.Status != metav1.ConditionTrue:
			c.warn("it has not been issued yet: "+ready.Message, "if that lasts more than a few minutes, see `kubectl -n "+d.Namespace+" describe certificates,challenges`")
		default:
			c.ok("it has been issued")
		}
	}
	routes, err := list[object](ctx, d, "gateway.networking.k8s.io/v1", "httproutes", d.Namespace, "")
	d.check("routes").unread(err)
	for _, route := range routes {
		for _, parent := range route.Status.Parents {
			if accepted := meta.FindStatusCondition(parent.Conditions, "Accepted"); accepted != nil && accepted.Status == metav1.ConditionFalse {
				d.check("HTTPRoute %s", route.Name).fault("its Gateway refuses it: "+accepted.Reason+" "+accepted.Message, "give that a listener for the wildcard, whose allowedRoutes has the namespace "+d.Namespace)
			}
		}
	}
}
