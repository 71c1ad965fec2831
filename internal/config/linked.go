package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"text/template/parse"

	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/internal/config/tmpl"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// LinkedPRs says how a PR's links are found.
type LinkedPRs struct {
	DependsOn  bool `json:"dependsOn"`
	SameBranch bool `json:"sameBranch"`
}

// HasLinks reports whether the app's previews are linked to others: it sets linkedPRs, or its
// templates name an app. Any app's previews can be linked to.
func (a *App) HasLinks() bool { return a.setsLinkedPRs || len(a.names) > 0 }

// HasLinks reports whether one of the apps does.
func (c *Config) HasLinks() bool { return slices.ContainsFunc(c.Apps, (*App).HasLinks) }

// IsFoundByBranch reports whether the app's PRs can be linked to by their branches' names.
func (a *App) IsFoundByBranch() bool { return a.config.linksByBranch }

// Named lists the other apps that the templates name, with url or with address.
func (a *App) Named() (names []string) {
	for _, call := range a.names {
		if call.App != a.Name && !slices.Contains(names, call.App) {
			names = append(names, call.App)
		}
	}
	return names
}

// Names reports whether the templates name an app.
func (a *App) Names(app string) bool {
	return slices.ContainsFunc(a.names, func(call tmpl.AppCall) bool { return call.App == app })
}

// Addresses reports whether the templates name an app with address.
func (a *App) Addresses(app string) bool {
	return slices.Contains(a.names, tmpl.AppCall{Function: tmpl.AddressFunc, App: app})
}

// Callers lists the apps that name this one with address.
func (a *App) Callers() []*App { return a.callers }

// Address is where one of the app's previews is called inside the cluster. It follows from the
// configuration alone, so two previews that name each other need not wait for one another.
func (a *App) Address(number int) string {
	ref := a.Ref(number)
	if a.Stack != nil {
		return fmt.Sprintf("http://%s.%s.svc:%d", stack.AddressService, preview.StackNamespace(ref), stack.AddressPort)
	}
	return fmt.Sprintf("http://%s.%s.%s.svc:%d", ref.Hostname(), ref.ServiceName(), ref.Namespace, a.addressPort)
}

// Call is a linked preview that another may call by its address.
type Call struct {
	Address string
	// Label and Value mark the caller, so that the other's NetworkPolicy lets it in.
	Label, Value string
}

// Calls lists the previews that a PR's preview may call. A fork's may call none.
func (a *App) Calls(pull *preview.Pull) (calls []Call) {
	for _, name := range a.Named() {
		if number := pull.Linked[name]; number != 0 && a.Addresses(name) && !pull.Fork {
			other := a.config.App(name)
			calls = append(calls, Call{Address: other.Address(number), Label: preview.CallLabel(other.AppRef()), Value: strconv.Itoa(number)})
		}
	}
	return calls
}

// addNamedApps gives url and address their results for one PR.
func (a *App) addNamedApps(links map[string]string, pull *preview.Pull) {
	for _, call := range a.names {
		other, number := a.config.App(call.App), pull.Linked[call.App]
		isBeingLoaded := pull.Repository == "" // the templates are tried on a made-up PR, which must not fail for want of a link
		if other == a || isBeingLoaded && other.Fallback == nil {
			number = pull.Number
		}
		if call.Function == tmpl.URLFunc {
			links[call.String()] = other.urlFor(number)
		} else {
			links[call.String()] = other.addressFor(number)
		}
	}
}

// NamedResults lists, in order, what url and address give for one PR.
func (a *App) NamedResults(pull *preview.Pull) []string {
	results := map[string]string{}
	a.addNamedApps(results, pull)
	return slices.DeleteFunc(slices.Sorted(maps.Values(results)), func(result string) bool { return result == "" })
}

// urlFor takes zero for no PR.
func (a *App) urlFor(number int) string {
	switch {
	case number != 0:
		return a.config.HostURL(a.Ref(number).Name())
	case len(a.Hosts) > 0:
		return a.config.Origin(a.Hosts[0])
	}
	return a.SharedURL()
}

// addressFor takes zero for no PR, and is then "" for an app without a fallback.
func (a *App) addressFor(number int) string {
	switch {
	case number != 0:
		return a.Address(number)
	case a.Fallback != nil:
		return a.Fallback.String()
	}
	return ""
}

// appCall is a call of url or address, and where it is written.
type appCall struct {
	tmpl.AppCall
	at *value
}

// appCallsAreFixed keeps a PR's text from choosing which app its preview may call.
func (c *checker) appCallsAreFixed(v *value, tree *parse.Tree) {
	for _, call := range tmpl.AppCalls(tree) {
		switch {
		case call.App != "":
		case call.Function == tmpl.URLFunc:
			c.fail(v, needsDot+`, or for another app's link give its name in quotes, as in {{ url "api" }}`, "url")
		default:
			c.fail(v, `address takes the name of an app in quotes: write one as in {{ address "api" }}`)
		}
	}
}

func (c *checker) noteAppCalls(v *value, t *tmpl.Template) {
	for _, call := range t.Apps {
		if !slices.ContainsFunc(c.appCalls, func(known appCall) bool { return known.AppCall == call }) {
			c.appCalls = append(c.appCalls, appCall{AppCall: call, at: v})
		}
	}
}

// namedApps checks an app's calls of url and address. All apps must have been read.
func (c *checker) namedApps(app *App, calls []appCall) {
	for _, call := range calls {
		other := app.config.App(call.App)
		if other == nil {
			var names []string
			for _, known := range app.config.Apps {
				names = append(names, known.Name)
			}
			c.fail(call.at, "there is no app %.60q: %s", call.App, suggest(call.App, names))
			continue
		}
		app.names = append(app.names, call.AppCall)
		if call.Function == tmpl.AddressFunc {
			other.callers = append(other.callers, app)
			c.address(call.at, app, other)
		}
	}
}

func (c *checker) address(at *value, app, other *App) {
	switch {
	case other.noAddress != "":
		c.fail(at, "the previews of %s have no address, since %s", other.Name, other.noAddress)
	case other.Fallback == nil && other.Repository != app.Repository && app.LinkedPRs == LinkedPRs{}:
		c.warn(at, "%s has no fallback, and no PR of it can be linked, so every preview will fail: set linkedPRs here, or give %[1]s a fallback", other.Name)
	}
}

// noteAddress finds the port of an app that is one Pod. sample is as for [checker.port].
func (a *App) noteAddress(sample *corev1.PodTemplateSpec) {
	a.addressPort = a.Port
	if sample == nil {
		if a.Replicate != nil && a.Port == 0 {
			a.noAddress = "only the Deployment that they copy has their port: give that app a port, as a number"
		}
		return
	}
	for _, container := range sample.Spec.Containers {
		for _, port := range container.Ports {
			if a.addressPort == 0 && (port.Protocol == "" || port.Protocol == corev1.ProtocolTCP) {
				a.addressPort = port.ContainerPort
			}
		}
	}
	switch {
	case a.addressPort == 0:
		a.noAddress = "their Pod has no port: give that app a port"
	case sample.Spec.Hostname != "" || sample.Spec.Subdomain != "":
		a.noAddress = "their Pod sets hostname or subdomain, and so has no name in cluster DNS: remove those keys"
	}
}
