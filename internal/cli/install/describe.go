package install

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/prpod/prpod/internal/cli/version"
	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/report/text"
)

// Describe prints the plan. It names the keys of the Secrets, and never a value.
func (p *Plan) Describe(out io.Writer) {
	_, isInstalled := p.found.earlierChoices()
	verb := "Install"
	if isInstalled {
		verb = "Update the installation to"
	}
	fmt.Fprintf(out, "%s prpod %s in the namespace %s of %s:\n\n", verb, version.Tag(), Namespace, p.client.Target)

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(title string, lines ...string) {
		for _, line := range lines {
			if line != "" {
				fmt.Fprintf(table, "  %s\t%s\n", title, text.Line(line))
				title = ""
			}
		}
	}
	row("Mode", p.describeMode())
	row("Apps", p.describeApps())
	row("Links", p.describeWayIn())
	row("Login", p.describeLogin())
	row("Certificate", p.describeCertificate())
	row("Components", strings.Join(p.choices.folders(p.Config), ", "))
	row("NATS", p.describeNATS())
	row("Images", p.describeImages())
	row("Overlay", p.choices.Overlay)
	row("Secrets", p.describeSecrets()...)
	if p.makesPreviews {
		row("Previews", "the new namespace previews, with a quota and Pod Security")
	}
	if p.AwaitsSetup() {
		row("GitHub", "no credential yet, so `prpod setup` will start the parts that need one")
	}
	if isInstalled {
		added := slices.DeleteFunc(slices.Clone(p.objects), func(o *object) bool { return isData(o) || contains(p.found.installed, o) })
		row("Adds", names(added)...)
	}
	row("Deletes", names(p.stale)...)
	_ = table.Flush() // a terminal that has gone ends the run at its question
	fmt.Fprintln(out)
}

func names(objects []*object) (lines []string) {
	for _, o := range objects {
		lines = append(lines, nameOf(o))
	}
	return lines
}

func (p *Plan) describeMode() string {
	switch {
	case p.choices.Mode == Knative:
		return "knative: functions that scale to zero"
	case !p.found.knative:
		return "standalone: one Deployment, since the cluster has no Knative Serving"
	}
	return "standalone: one Deployment"
}

// describeApps shows it if this folder's configuration would push another's out.
func (p *Plan) describeApps() string {
	apps := appsOf(p.Config)
	words := cmp.Or(strings.Join(apps, ", "), "none")
	if leaving := slices.DeleteFunc(appsOf(p.found.config), func(name string) bool { return slices.Contains(apps, name) }); len(leaving) > 0 {
		words += " (NO LONGER " + strings.Join(leaving, ", ") + ")"
	}
	return words
}

func appsOf(cfg *config.Config) (names []string) {
	for _, app := range cmp.Or(cfg, &config.Config{}).Apps {
		names = append(names, app.Name)
	}
	return names
}

func (p *Plan) describeLogin() string {
	switch before := p.found.config; {
	case p.Config.Login != nil:
		return strings.Join(p.Config.Login.Ways(), ", ")
	case before != nil && before.Login != nil:
		return "NO LONGER, so anyone can open the links"
	}
	return "none, so anyone can open the links"
}

func (p *Plan) movesHost() bool {
	return p.found.config != nil && wildcard(p.found.config) != wildcard(p.Config)
}

func (p *Plan) describeWayIn() string {
	links := p.Config.Origin(wildcard(p.Config))
	if p.movesHost() {
		links += " (NO LONGER " + wildcard(p.found.config) + ")"
	}
	switch c := p.choices; {
	case c.has("ingress") && c.IngressClass != "":
		return links + ", through an Ingress of the class " + c.IngressClass
	case c.has("ingress"):
		return links + ", through an Ingress"
	case c.has("gateway"):
		return links + ", through the Gateway " + p.gatewayName()
	}
	return links + ", with no Ingress or route"
}

func (p *Plan) gatewayName() string { return cmp.Or(p.choices.Gateway, Namespace+"/"+routeName) }

func (p *Plan) describeCertificate() string {
	switch c := p.choices; {
	case c.hasIssuer():
		return "from cert-manager, by the " + strings.Replace(c.Issuer, "/", " ", 1)
	case p.lacksCertificate(c):
		return "yours, to be put into the Secret " + tlsSecret
	}
	return ""
}

func (p *Plan) describeNATS() string {
	switch c := p.choices; {
	case c.Mode == Standalone:
		return ""
	case c.has("outside-nats"):
		return "the one at PRPOD_NATS_URL"
	}
	return "its own, on a volume of the class " + cmp.Or(p.choices.StorageClass, p.found.storageClasses.preferred)
}

func (p *Plan) describeImages() string {
	if prefix := cmp.Or(p.choices.Images, version.Images()); prefix != "" && len(p.Pinned) == 0 {
		return prefix + "/*:" + version.Tag()
	}
	return ""
}

func (p *Plan) describeSecrets() (lines []string) {
	for _, name := range secretNames() {
		if keys := p.secrets.changedKeys(p.found.secrets, name); len(keys) > 0 {
			verb := "changes"
			if len(p.found.secrets[name].Data) == 0 {
				verb = "gets"
			}
			lines = append(lines, name+" "+verb+" "+strings.Join(keys, ", "))
		}
	}
	return lines
}
