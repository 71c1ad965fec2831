package stack

import (
	"maps"
	"strings"
)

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
