// Package doctor checks an installation, by asking the cluster and GitHub. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/cli/baseline"
	"github.com/prpod/prpod/internal/cli/install"
	"github.com/prpod/prpod/internal/cli/remote"
	"github.com/prpod/prpod/internal/cluster"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/config/env"
	"github.com/prpod/prpod/internal/config/load"
	"github.com/prpod/prpod/internal/report/text"
	"github.com/prpod/prpod/internal/web/page"
)

// Doctor checks one installation, using the caller's rights.
type Doctor struct {
	Target   *cluster.Target
	Settings *env.Settings
	Source   *load.Source
	// Namespace is where an installation would be.
	Namespace string

	report Report
	config *config.Config
	shape  shape
}

func (d *Doctor) check(format string, args ...any) check {
	return check{report: &d.report, name: fmt.Sprintf(format, args...)}
}

// Run runs all the checks and returns their findings. It carries on after a fault as long as
// something is left that can be checked.
func (d *Doctor) Run(ctx context.Context) Report {
	d.report = Report{Version: 1}
	version, err := baseline.ServerVersion(ctx, d.Target.Core)
	if err != nil {
		d.check("cluster").failed(err)
		return d.report
	}
	d.check("cluster").ok("%s, Kubernetes %s", d.Target, version)
	d.checkConfiguration(ctx)
	d.findShape(ctx)
	awaitsSetup, _ := install.AwaitsSetup(ctx, d.Target) // if that cannot be read, the parts are reported as missing
	if awaitsSetup {
		d.check("GitHub App").skip("there is none yet, so not all parts have been started", "run `prpod setup`, which checks those")
	} else {
		d.checkComponents(ctx)
		d.checkEvents(ctx)
	}
	if d.config == nil {
		d.check("the rest").skip("it all rests on the configuration", "fix that first")
		return d.report
	}
	if !awaitsSetup {
		d.checkGitHub(ctx)
		d.checkURL(ctx)
		d.checkLogin(ctx)
		d.checkMonitors(ctx)
	}
	if d.shape >= standalone {
		d.checkWayIn(ctx)
	}
	d.checkRights(ctx)
	d.checkBaseline(ctx)
	for _, app := range d.config.Apps {
		if app.Stack != nil {
			d.checkStack(ctx, app)
		} else {
			d.checkApp(ctx, app)
		}
	}
	return d.report
}

func (d *Doctor) checkConfiguration(ctx context.Context) {
	c := d.check("configuration")
	snapshot, err := d.Source.Load(ctx)
	if c.unread(err) {
		return
	}
	d.config = snapshot.Config
	if snapshot.Broken != nil {
		c.fault(snapshot.Broken.Error(), "correct that; until then the last good configuration is in force, and is the one checked here")
	} else {
		c.ok("%s has %s", d.Source, text.Count(len(d.config.Apps), "app"))
	}
	for _, warning := range d.config.Warnings.Lines() {
		c.warn(warning, "")
	}
}

const checkOfURL = "preview URL"

// checkURL checks that a preview's address reaches the router, which it recognises by the header on
// the router's own pages.
func (d *Doctor) checkURL(ctx context.Context) {
	c, address := d.check(checkOfURL), d.config.HostURL("prpod-doctor-pr-1")
	answer, err := probe(ctx, address)
	fix := fmt.Sprintf("point *.%s at prpod's router, as docs/routing.md shows, or correct url", d.config.URL.Hostname())
	if err != nil {
		c.fault(fmt.Sprintf("%s cannot be reached from here: %v", address, err), fix)
		return
	}
	switch status := answer.status; {
	case answer.header.Get(page.HeaderNotice) != "":
		c.ok("*.%s reaches the router", d.config.URL.Host)
	case status/100 == 3, status == http.StatusUnauthorized, status == http.StatusForbidden:
		c.skip(fmt.Sprintf("%s answers %d, as a login in front of the router would", address, status), "open a preview's link in a browser")
	default:
		c.fault(fmt.Sprintf("%s answers %d, and not from prpod's router", address, status), fix)
	}
}

// answer has the start of its body in text.
type answer struct {
	status int
	header http.Header
	text   string
}

// probe asks for one of the router's addresses, as a program with no token would.
func probe(ctx context.Context, address string) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, address, nil) // the configuration has checked it
	response, err := remote.LinkClient().Transport.RoundTrip(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // it only adds to a message
	return answer{status: response.StatusCode, header: response.Header, text: strings.TrimSpace(string(body))}, nil
}

// checkBaseline checks Pod Security, quotas and limit ranges in the apps' namespaces. In all other
// namespaces it looks only for exceptions that are overdue or unreadable.
func (d *Doctor) checkBaseline(ctx context.Context) {
	for _, name := range d.config.Namespaces() {
		c := d.check("Pod Security in %s", name)
		var namespace corev1.Namespace
		if c.unread(cluster.Decode(ctx, d.Target.JSON("GET", "v1").Resource("namespaces").Name(name), &namespace)) {
			continue
		}
		switch s := baseline.StatusOf(&namespace, time.Now()); {
		case s.Fault != "":
			c.faultOf(s)
		case s.Exception != nil:
			c.warn(fmt.Sprintf("an exception lowers it to %s until %s: %s", s.Enforce, baseline.Date(s.Exception.Until), s.Exception.Reason), "")
		case s.Enforce.Level == "" || s.Enforce.Level == "privileged":
			c.warn("its labels enforce nothing, and previews run unreviewed code", "run `prpod baseline raise -n "+name+"`")
		case len(s.Unpinned) > 0:
			c.warn("an upgrade of the cluster could change "+strings.Join(s.Unpinned, ", "), "pin each with its -version label")
		default:
			c.ok("it enforces %s", s.Enforce)
		}
		for _, resource := range []string{"resourcequotas", "limitranges"} {
			c := d.check("%s in %s", resource, name)
			if all, err := list[metav1.PartialObjectMetadata](ctx, d, "v1", resource, name, ""); !c.unread(err) && len(all) == 0 {
				c.warn("there are none, so previews may take what the nodes have", "create one: deploy/previews.yaml has an example")
			}
		}
	}
	c := d.check("exceptions in other namespaces")
	var all corev1.NamespaceList
	if c.unread(cluster.Decode(ctx, d.Target.JSON("GET", "v1").Resource("namespaces"), &all)) {
		return
	}
	for _, namespace := range all.Items {
		if s := baseline.StatusOf(&namespace, time.Now()); s.Fault != "" && !slices.Contains(d.config.Namespaces(), s.Namespace) {
			c.faultOf(s)
		}
	}
	if c.clean() {
		c.ok("none is overdue")
	}
}

func (c check) faultOf(s baseline.Status) {
	detail, fix, _ := strings.Cut(s.Fault, ": ")
	c.fault(detail, fix)
}
