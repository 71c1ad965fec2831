package install

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/cli/program"
	"github.com/prpod/prpod/internal/cli/rbac"
	"github.com/prpod/prpod/internal/cli/version"
	"github.com/prpod/prpod/internal/config"
)

// Export prints the objects that the flags and the configuration give. It asks no cluster and reads no credential.
func Export(w io.Writer, r Request) error {
	var problems Problems
	choices := Choices{Mode: Knative}
	r.change(&choices, &problems)
	images := r.imagesFor(choices, &problems)
	if choices.has("outside-nats") && choices.has("nats-cluster") {
		problems.add("the components outside-nats and nats-cluster exclude each other: keep one")
	}
	if len(problems) > 0 {
		return problems
	}
	objects, err := r.build(choices, images, r.Config.Namespaces(), rbac.GuessPlural)
	if err != nil {
		return err
	}
	if slices.Contains(r.Config.Namespaces(), config.DefaultNamespace) {
		objects = append(previewsObjects(), objects...)
	}

	var out bytes.Buffer
	fmt.Fprintf(&out, "# prpod %s, in the mode %s. Make these Secrets in the namespace %s:\n", version.Tag(), choices.Mode, Namespace)
	for _, line := range secretsToMake(r.Config, choices) {
		fmt.Fprintln(&out, "#   "+line)
	}
	if err := program.WriteObjects(&out, objects); err != nil {
		return err
	}
	_, err = out.WriteTo(w)
	return err
}

func secretsToMake(cfg *config.Config, c Choices) []string {
	lines := []string{gitHubSecret + ": PRPOD_GITHUB_APP_ID and PRPOD_GITHUB_APP_KEY, or PRPOD_GITHUB_TOKEN", webhookSecret + ": PRPOD_WEBHOOK_SECRET"}
	if c.Mode == Knative {
		lines = append(lines, natsSecret+": PRPOD_NATS_URL, PRPOD_NATS_USER, PRPOD_NATS_PASSWORD")
	}
	if cfg.Login != nil {
		keys := []string{"PRPOD_LOGIN_KEY"}
		for _, way := range cfg.Login.Ways() {
			keys = append(keys, clientKeys(way)...)
		}
		lines = append(lines, loginSecret+": "+strings.Join(keys, ", "))
	}
	if c.has("ingress") && !c.hasIssuer() && cfg.URL.Scheme == "https" {
		lines = append(lines, tlsSecret+": a certificate for "+wildcard(cfg))
	}
	return lines
}
