package engine

import (
	"regexp"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/stack"
)

// rewordings take out of Kustomize's errors what helps nobody, and what may quote a Secret.
var rewordings = []struct {
	pattern *regexp.Regexp
	words   string
}{
	{regexp.MustCompile(mountPoint + `/`), ""},
	{regexp.MustCompile(`accumulating resources: |recursed accumulation of path `), ""},
	{regexp.MustCompile(`accumulation err='accumulating resources from '[^']*': '[^']*' must resolve to a file': `), ""},
	{regexp.MustCompile(`accumulation err='accumulating resources from (.*)': must build at directory.*`), "$1"},
	{regexp.MustCompile(`loading KV pairs: literal sources .*`), "one of a generator's literals is not key=value: correct it"},
	{regexp.MustCompile(`trouble configuring builtin (\w+) with config: .*`), "what is given to the $1 is not valid: check the indentation of each patch, and its target"},
	{regexp.MustCompile(`\[patch: .*`), "a patch"},
	{regexp.MustCompile(`&\{.*Kind:"(\w*)".* Name:"([^"]*)".*\} does not exist`), "no base has the $1 $2"},
}

// explain names the file and the line if a resource is not YAML, and else the first kustomization.
func (k *kustomizations) explain(root string, err error) error {
	for _, name := range k.resources {
		if _, mistake := splitDocuments(string(config.ToUTF8(k.Files[name].Data))); mistake != nil {
			return mistake.in(name)
		}
	}
	cause := oneLine(err.Error())
	for _, rewording := range rewordings {
		cause = rewording.pattern.ReplaceAllString(cause, rewording.words)
	}
	name, _ := k.kustomizationIn(root)
	return stack.Failf("%s: %s", name, cause)
}
