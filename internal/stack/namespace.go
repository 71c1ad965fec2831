package stack

import (
	"maps"
	"strings"
)

// The Service that prpod adds to a stack whose app is named with address.
const (
	AddressService = "prpod-preview"
	AddressPort    = 80
)

// Setup is what a stack's namespace is to get, beside what the app's namespace has.
type Setup struct {
	// Secrets names those to copy.
	Secrets []string
	// Calls has the namespace's own labels for the previews that it may call.
	Calls map[string]string
	// CallerNamespaces are those of the apps with a Pod that may call it. With StacksCall, some stacks may too.
	CallerNamespaces []string
	StacksCall       bool
}

// Namespace is what prpod has set up for a stack before its files are rendered.
type Namespace struct {
	// PodSecurity has the Pod Security labels.
	PodSecurity map[string]string
	// Copies names the Secrets that were copied in, and PullSecrets those of them that are for a registry.
	Copies, PullSecrets []string
	// Missing names those of Copies that have no original.
	Missing []string
}

const podSecurityPrefix = "pod-security.kubernetes.io/"

// PodSecurityOf picks the Pod Security labels among those of an app's namespace, and raises the level to baseline.
func PodSecurityOf(labels map[string]string) map[string]string {
	picked := map[string]string{}
	maps.Copy(picked, labels)
	maps.DeleteFunc(picked, func(key, _ string) bool { return !IsPodSecurityLabel(key) })
	if picked[podSecurityPrefix+"enforce"] != "restricted" {
		picked[podSecurityPrefix+"enforce"] = "baseline"
	}
	return picked
}

// IsPodSecurityLabel reports whether a namespace's label is one of Pod Security's.
func IsPodSecurityLabel(key string) bool { return strings.HasPrefix(key, podSecurityPrefix) }

// SecretsFor names the Secrets that a PR's preview gets.
func (s *Spec) SecretsFor(fork bool) []string {
	if fork {
		return s.ForkSecrets
	}
	return s.Secrets
}
