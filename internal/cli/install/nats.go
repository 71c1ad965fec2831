package install

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/preview"
)

// settleNATS chooses between prpod's own NATS, which needs a volume, and an outside one.
func (p *Plan) settleNATS(c *Choices, problems *Problems) {
	isOutside := p.natsURL() != ownNATS
	switch {
	case isOutside && slices.Contains(p.With, "nats-cluster"):
		problems.add("an outside NATS is set: leave out the component nats-cluster")
	case !isOutside && slices.Contains(p.With, "outside-nats"):
		problems.add("the component outside-nats needs PRPOD_NATS_URL: set it")
	case isOutside && slices.Contains(p.Without, "outside-nats"):
		problems.add("an outside NATS is set: to go back to prpod's own, set PRPOD_NATS_URL to %s", ownNATS)
	}
	c.set("outside-nats", isOutside)
	c.set("nats-cluster", c.has("nats-cluster") && !isOutside)
	c.set("openshift", c.has("openshift") || p.found.openShift && !slices.Contains(p.Without, "openshift"))
	if !isOutside {
		p.settleStorage(c, problems)
	}
}

func (p *Plan) settleStorage(c *Choices, problems *Problems) {
	classes := p.found.storageClasses
	if nats := find(p.found.installed, statefulSetKind, "nats"); nats != nil {
		c.StorageClass = ""
		for _, claim := range preview.ItemsAt(nats.Object, "spec", "volumeClaimTemplates") {
			c.StorageClass, _, _ = unstructured.NestedString(claim, "spec", "storageClassName")
		}
		isTheSame := p.StorageClass == "" || p.StorageClass == cmp.Or(c.StorageClass, classes.preferred)
		if !isTheSame {
			problems.add("--storage-class is %s, and NATS has its volume already: to move it, first delete the StatefulSet nats and its claims", p.StorageClass)
		}
		return
	}
	if c.StorageClass == "" && classes.hasDefault {
		return // the claim names no class, or an overlay's
	}
	c.StorageClass = cmp.Or(c.StorageClass, classes.preferred)
	switch {
	case c.StorageClass == "":
		problems.add("NATS needs a volume, and there is no default storage class: set --storage-class, or PRPOD_NATS_URL for an outside NATS, or use --mode standalone")
	case !slices.Contains(classes.names, c.StorageClass):
		problems.add("--storage-class is %s, which `kubectl get storageclass` does not list", c.StorageClass)
	}
}
