package install

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/prpod/prpod/internal/config/env"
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
	wasChosen := p.found.record.Prunes && p.found.record.Choices.Mode == Knative && !p.Exact
	if p.found.openShift && !wasChosen && !slices.Contains(p.Without, "openshift") {
		c.set("openshift", true)
	}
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

func (p *Plan) natsURL() string {
	return cmp.Or(string(p.Settings.NATSURL), p.storedNATSURL(), ownNATS)
}

func (p *Plan) storedNATSURL() string {
	return strings.TrimSpace(p.found.secrets.value(natsSecret, "PRPOD_NATS_URL"))
}

// takeNATS sets NATS's address and credentials. The credentials of one NATS must not go to another.
func (p *Plan) takeNATS(wanted secrets, problems *Problems) {
	storedURL := p.storedNATSURL()
	isOwn, wasOwn := p.natsURL() == ownNATS, storedURL == ownNATS
	switch {
	case isOwn != wasOwn:
		clear(wanted[natsSecret].Data)
	case storedURL != "" && storedURL != p.natsURL():
		p.dropNATSCredentials(wanted, problems)
	}
	wanted.set(natsSecret, "PRPOD_NATS_URL", env.Secret(p.natsURL()))
	switch given := p.Settings; {
	case !isOwn:
		wanted.set(natsSecret, "PRPOD_NATS_USER", env.Secret(given.NATSUser))
		wanted.set(natsSecret, "PRPOD_NATS_PASSWORD", given.NATSPassword)
		wanted.set(natsSecret, "PRPOD_NATS_CREDS", given.NATSCreds)
		if given.NATSReplicas > 0 {
			wanted.set(natsSecret, "PRPOD_NATS_REPLICAS", env.Secret(strconv.Itoa(int(given.NATSReplicas))))
		}
	case !wasOwn:
		wanted.set(natsSecret, "PRPOD_NATS_USER", "prpod")
		wanted.set(natsSecret, "PRPOD_NATS_PASSWORD", "pw"+newKey()) // NATS would read one that starts with a digit as a number
	}
}

// dropNATSCredentials removes the credentials that are stored for the old address of an outside NATS. The
// new address may be the same NATS, so it refuses the run unless others are given in their place.
func (p *Plan) dropNATSCredentials(wanted secrets, problems *Problems) {
	had := func(key string) bool { return wanted.value(natsSecret, key) != "" }
	given := p.Settings
	lacksPassword := given.NATSPassword == "" && (had("PRPOD_NATS_PASSWORD") || had("PRPOD_NATS_CREDS"))
	lacksUser := given.NATSUser == "" && had("PRPOD_NATS_USER")
	for _, key := range []string{"PRPOD_NATS_USER", "PRPOD_NATS_PASSWORD", "PRPOD_NATS_CREDS"} {
		delete(wanted[natsSecret].Data, key)
	}
	if given.NATSCreds == "" && (lacksPassword || lacksUser) {
		problems.add("PRPOD_NATS_URL has changed, and the stored credentials are for the old address: "+
			"set PRPOD_NATS_USER and PRPOD_NATS_PASSWORD, or PRPOD_NATS_CREDS_FILE; or, to do without them, first delete the Secret %s", natsSecret)
	}
}
