package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/prpod/prpod/internal/cli/rbac"
	"github.com/prpod/prpod/internal/cli/remote"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/internal/report/text"
	"github.com/prpod/prpod/internal/web/admin"
)

// shape is how prpod runs.
type shape int

const (
	unknown shape = iota
	// outside is `prpod serve` on someone's machine.
	outside
	standalone
	knative
)

const (
	// These thresholds match the alert rules.
	resyncOverdue = 20 * time.Minute
	queueStuck    = 5 * time.Minute

	deployAgain = "run `prpod install` again"
)

// component holds the few fields that the doctor reads from a Deployment, a Knative Service or a
// CronJob.
type component struct {
	Spec struct {
		Suspend  bool `json:"suspend"`
		Template struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		AvailableReplicas int                `json:"availableReplicas"`
		Conditions        []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (d *Doctor) readComponent(ctx context.Context, apiVersion, resource, name string) (p component, err error) {
	err = cluster.Decode(ctx, d.Target.JSON("GET", apiVersion).Namespace(d.Namespace).Resource(resource).Name(name), &p)
	return p, err
}

// exists reports whether an object of the installation could be read. If not, it adds a finding
// that says why.
func (c check) exists(err error) bool {
	if apierrors.IsNotFound(err) {
		c.fault("it does not exist", deployAgain)
		return false
	}
	return !c.unread(err)
}

func (d *Doctor) checkComponents(ctx context.Context) {
	if d.shape < standalone {
		return
	}
	deployments := []string{"prpod"}
	if d.shape == knative {
		deployments = []string{"dispatch", "router"}
		if d.hasLogin() {
			deployments = append(deployments, "console")
		}
		d.checkKnative(ctx)
	}
	for _, name := range deployments {
		c := d.check("Deployment %s", name)
		if p, err := d.readComponent(ctx, "apps/v1", "deployments", name); c.exists(err) && p.Status.AvailableReplicas == 0 {
			c.fault("none of its Pods is ready", fmt.Sprintf("see `kubectl -n %s describe deployment %s`, and its Pods' logs", d.Namespace, name))
		} else if err == nil {
			c.ok("%d ready", p.Status.AvailableReplicas)
		}
	}
	d.checkPolicy(ctx, "admission policy", "prpod-own-objects")
	if d.config != nil && d.config.HasStacks() {
		for _, name := range (rbac.Installation{Namespace: d.Namespace}).Policies(d.config.Instance) {
			d.checkPolicy(ctx, "admission policy "+name, name)
		}
	}
}

func (d *Doctor) checkPolicy(ctx context.Context, title, name string) {
	c := d.check("%s", title)
	var binding struct {
		Spec struct {
			ValidationActions []string `json:"validationActions"`
		} `json:"spec"`
	}
	for _, resource := range []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"} {
		if !c.exists(cluster.Decode(ctx, d.Target.JSON("GET", "admissionregistration.k8s.io/v1").Resource(resource).Name(name), &binding)) {
			return
		}
	}
	if slices.Contains(binding.Spec.ValidationActions, "Deny") {
		c.ok("%s is there, and bound with Deny", name)
	} else {
		c.fault(name+" is not bound with Deny, so prpod's accounts may touch others' objects", deployAgain)
	}
}

// findShape sets d.shape. It looks at the service accounts, which exist even when a component is
// missing.
func (d *Doctor) findShape(ctx context.Context) {
	c := d.check("installation")
	for _, candidate := range []struct {
		account, words string
		shape          shape
	}{{"dispatch", "on Knative", knative}, {"prpod", "as one Deployment", standalone}} {
		_, err := d.readComponent(ctx, "v1", "serviceaccounts", candidate.account)
		if apierrors.IsNotFound(err) {
			continue
		}
		if !c.unread(err) {
			d.shape = candidate.shape
			c.ok("prpod runs %s, in the namespace %s", candidate.words, d.Namespace)
		}
		return
	}
	d.shape = outside
	c.ok("the cluster has none, so this checks a `prpod serve` on this machine")
}

func (d *Doctor) checkKnative(ctx context.Context) {
	names := []string{"bridge", "pr-opened", "pr-closed", "resync"}
	if d.config != nil && d.config.HasStacks() {
		names = append(names, "render")
	}
	for _, name := range names {
		c := d.check("Knative Service %s", name)
		p, err := d.readComponent(ctx, "serving.knative.dev/v1", "services", name)
		if !c.exists(err) {
			continue
		}
		why := "it has no status, so Knative Serving may not be running"
		if at := slices.IndexFunc(p.Status.Conditions, func(c metav1.Condition) bool { return c.Type == "Ready" }); at >= 0 {
			if ready := p.Status.Conditions[at]; ready.Status == metav1.ConditionTrue {
				d.checkWarm(c, name, p)
				continue
			}
			why = "it is not ready: " + cmp.Or(p.Status.Conditions[at].Message, p.Status.Conditions[at].Reason)
		}
		c.fault(why, fmt.Sprintf("see `kubectl -n %s describe ksvc %s`, and its Pods' logs", d.Namespace, name))
	}

	c := d.check("schedule")
	p, err := d.readComponent(ctx, "batch/v1", "cronjobs", "resync")
	if _, pingErr := d.readComponent(ctx, "sources.knative.dev/v1", "pingsources", "resync"); pingErr == nil {
		c.ok("a PingSource calls resync")
	} else if c.exists(err) && p.Spec.Suspend {
		c.fault("the CronJob resync is suspended, so nothing repairs a missed event", fmt.Sprintf(`run kubectl -n %s patch cronjob resync -p '{"spec":{"suspend":false}}'`, d.Namespace))
	} else if err == nil {
		c.ok("a CronJob calls resync")
	}
}

// checkWarm is for a Knative Service that is ready. A wake would wait for pr-opened to start from zero.
func (d *Doctor) checkWarm(c check, name string, p component) {
	const minScale = "autoscaling.knative.dev/min-scale"
	annotations := p.Spec.Template.Metadata.Annotations
	if name != "pr-opened" || d.config == nil || !d.config.Sleeps("") || cmp.Or(annotations[minScale], annotations["autoscaling.knative.dev/minScale"], "0") != "0" {
		c.ok("ready")
		return
	}
	c.warn("it scales to zero, so waking a preview first waits for it to start", deployAgain+`, or give its template the annotation `+minScale+`: "1"`)
}

// askAdmin reads the status from the admin port. If there is no answer, it adds a finding and
// returns false.
func (d *Doctor) askAdmin(ctx context.Context) (status admin.Status, _ bool) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	address := cmp.Or(d.Settings.AdminAddr, env.DefaultAdminAddr)
	port := remote.At(address)
	fix := "start `prpod serve`, or set PRPOD_ADMIN_ADDR if it is not at " + address
	var err error
	if d.shape != outside && d.Settings.AdminAddr == "" {
		port, err = remote.InCluster(ctx, d.Target, d.Namespace)
		fix = fmt.Sprintf("see why with `kubectl -n %s get pods`", d.Namespace)
	}
	var body []byte
	if err == nil {
		body, err = port.Call(ctx, http.MethodGet, "/status")
	}
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	switch c := d.check("admin port"); {
	case cluster.LacksRight(err):
		c.unread(err)
	case err != nil:
		c.fault(err.Error(), fix)
	}
	return status, err == nil
}

func (d *Doctor) checkEvents(ctx context.Context) {
	nats, resync := d.check("NATS"), d.check("last resync")
	status, answered := d.askAdmin(ctx)
	switch waited := time.Duration(status.Queue.OldestAge * float64(time.Second)); {
	case !answered:
		nats.skip("only the admin port can tell", "")
	case status.NATS != "":
		nats.failed(fmt.Errorf("events cannot be stored: %s", status.NATS))
	case waited > queueStuck:
		nats.fault(fmt.Sprintf("the oldest of %s has waited %s", text.Count(int(status.Queue.Waiting), "event"), duration.HumanDuration(waited)), "see the log of dispatch, which says why a delivery fails") //nolint:gosec // the stream is bounded
	case status.Queue.SetAside > 0:
		nats.warn(fmt.Sprint("events are set aside: ", status.Queue.SetAside), "see their causes with `prpod events`")
	default:
		nats.ok("events can be stored, and %d wait", status.Queue.Waiting)
	}

	problems := ""
	fix := "run a resync now, with `kn service invoke resync` or on the admin port's page, and fix what it reports"
	if last := status.LastResync; len(last.Problems) > 0 && last.At.After(status.LastGoodResync) {
		problems = ", and the last one said:\n" + strings.Join(last.Problems, "\n")
	}
	switch age := time.Since(status.LastGoodResync); {
	case !answered || status.NATS != "":
		resync.skip("its time is kept in NATS", "")
	case status.LastGoodResync.IsZero():
		resync.fault("none is known to have gone well"+problems, fix)
	case age > resyncOverdue || problems != "":
		resync.fault("the last good one was "+duration.HumanDuration(age)+" ago"+problems, fix)
	default:
		resync.ok("it went well, %s ago", duration.HumanDuration(age))
	}
}
