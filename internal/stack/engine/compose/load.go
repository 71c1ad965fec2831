package compose

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v3"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/stack"
)

// This file keeps compose-go from the machine's disk and environment. Each part of it that would
// read those is switched off, and done here from the request.

// mountPoint is where compose-go takes the repository to be. Nothing is read from there.
const mountPoint = "/repository"

// inRepository turns a path that compose-go has resolved into one from the repository's root.
func inRepository(resolved string) (name string, inside bool) {
	if resolved = path.Clean(filepath.ToSlash(resolved)); resolved == mountPoint {
		return ".", true
	}
	return stack.Within(mountPoint, resolved)
}

// load reads the Compose files, as `docker compose config` would in a checkout.
func (c *converter) load() error {
	names := c.Spec.Compose.Files
	dir := path.Dir(names[0])
	dotEnv, _ := c.Read(stack.Need{Path: path.Join(dir, ".env")})
	for _, name := range names {
		c.Read(stack.Need{Path: name})
	}
	details := types.ConfigDetails{WorkingDir: path.Join(mountPoint, dir), Environment: types.Mapping{"PWD": path.Join(mountPoint, dir)}}
	for _, name := range names {
		data, _, err := c.readYAML(name)
		if err != nil {
			return err
		}
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: name, Content: data})
	}
	maps.Copy(details.Environment, c.Spec.Compose.Environment)
	fromFile, err := dotenv.ParseWithLookup(bytes.NewReader(config.ToUTF8(dotEnv.Data)), details.Environment.Resolve)
	if err != nil {
		return envFileFailure(path.Join(dir, ".env"), err)
	}
	details.Environment = details.Environment.Merge(fromFile)

	extended := &extendedFiles{converter: c, dir: details.WorkingDir, names: map[string]string{}}
	defer extended.remove()
	c.project, err = loader.LoadWithContext(context.Background(), details, func(o *loader.Options) {
		o.SetProjectName(c.Release, true)
		o.SkipInclude, o.SkipResolveEnvironment, o.SkipResolveLabels = true, true, true
		o.ResourceLoaders = []loader.ResourceLoader{extended}
		o.Profiles = strings.FieldsFunc(details.Environment["COMPOSE_PROFILES"], func(r rune) bool { return r == ',' || r == ' ' })
		o.Interpolate.Substitute = c.substitute
	})
	if err != nil {
		return cmp.Or(c.schemaFailure(err), stack.Failf("%s: %s", strings.Join(names, ", "), extended.explain(err)))
	}
	return nil
}

var schemaError = regexp.MustCompile(`^validating (.+?): ([\w.-]+) (.+)$`)

// schemaFailure gives the line of a key that does not fit Compose's schema. It is nil for any other error.
func (c *converter) schemaFailure(err error) error {
	match := schemaError.FindStringSubmatch(err.Error())
	if match == nil {
		return nil
	}
	place, path, cause := match[1], match[2], match[3]
	if at := slices.IndexFunc(c.sources, func(file source) bool { return file.name == place }); at >= 0 {
		node := c.sources[at].root
		for name := range strings.SplitSeq(path, ".") {
			var key *yaml.Node
			if key, node = entry(node, name); key != nil {
				place = fmt.Sprintf("%s:%d", match[1], key.Line)
			}
		}
	}
	if cause == "false schema" {
		cause = "is not a key that Compose has: check its spelling and its indentation"
	}
	return stack.Failf("%s: %s %s", place, path, cause)
}

// readYAML returns a Compose file as text, and parsed.
func (c *converter) readYAML(name string) ([]byte, *yaml.Node, error) {
	data, err := c.ReadFile(name)
	if err != nil {
		return nil, nil, err
	}
	data = config.ToUTF8(data)
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		return nil, nil, stack.Failf("%s: %s: check the indentation and the quotes", name, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(root.Content) == 0 {
		return nil, nil, stack.Failf("%s is empty: give it services", name)
	}
	if key, _ := entry(root.Content[0], "include"); key != nil {
		return nil, nil, stack.Failf("%s:%d: include is not supported: list the other files in compose.files, or use extends", name, key.Line)
	}
	c.sources = append(c.sources, source{name, root.Content[0]})
	return data, &root, nil
}

// substitute fills in the variables of one value, and names those that are not set.
func (c *converter) substitute(text string, lookUp template.Mapping) (string, error) {
	for name, variable := range template.ExtractVariables(map[string]any{"": text}, template.DefaultPattern) {
		hasDefault := variable.Required || strings.Contains(text, "${"+name+":") || strings.Contains(text, "${"+name+"-") || strings.Contains(text, "${"+name+"+")
		if _, set := lookUp(name); !set && !hasDefault {
			c.note("the variable %s is empty, since neither compose.environment nor .env sets it", name)
		}
	}
	return template.SubstituteWithOptions(text, lookUp, template.WithoutLogging)
}

// environmentOf merges a service's env_file with its environment.
func (c *converter) environmentOf(service types.ServiceConfig) (types.Mapping, error) {
	values := types.Mapping{}
	own := service.Environment.Resolve(c.project.Environment.Resolve)
	lookUp := func(name string) (string, bool) {
		for _, from := range []types.Mapping{c.project.Environment, own.ToMapping(), values} {
			if value, ok := from[name]; ok {
				return value, true
			}
		}
		return "", false
	}
	for _, envFile := range service.EnvFiles {
		name, inside := inRepository(envFile.Path)
		if !inside {
			return nil, c.fail(service, "env_file", "its env_file is outside the repository: commit the file, or set its variables in compose.environment")
		}
		switch file, known := c.Read(stack.Need{Path: name}); {
		case !known, file.Type != stack.Regular && !bool(envFile.Required):
		case file.Type != stack.Regular:
			return nil, c.fail(service, "env_file", "its env_file %s is not in the repository: commit it, or give it `required: false` and set its variables in environment", name)
		case envFile.Format != "":
			return nil, c.fail(service, "env_file", "its env_file has the format %s, which is not supported: remove that, and put values in single quotes", envFile.Format)
		default:
			more, err := dotenv.ParseWithLookup(bytes.NewReader(config.ToUTF8(file.Data)), lookUp)
			if err != nil {
				return nil, envFileFailure(name, err)
			}
			maps.Copy(values, more)
		}
	}
	maps.Copy(values, own.ToMapping())
	return values, nil
}

// envFileFailure keeps only the line of the parser's error, since the rest quotes the file.
func envFileFailure(name string, err error) error {
	if line, ok := strings.CutPrefix(err.Error(), "line "); ok {
		name += ":" + line[:max(0, strings.IndexByte(line, ':'))]
	}
	return stack.Failf("%s: this is not NAME=value, with its quotes closed and its required variables set: correct it", name)
}

// extendedFiles is a [loader.ResourceLoader] for the files that extends names. compose-go reads those
// from disk, so each is written to a temporary file.
type extendedFiles struct {
	*converter
	dir string
	// names maps a temporary file to its path in the repository.
	names map[string]string
}

func (*extendedFiles) Accept(string) bool { return true }

func (e *extendedFiles) Dir(name string) string { return path.Dir(absolute(e.dir, name)) }

func (e *extendedFiles) Load(_ context.Context, reference string) (string, error) {
	name, inside := inRepository(absolute(e.dir, reference))
	if !inside || strings.Contains(reference, "://") {
		return "", stack.Failure("extends names a file outside the repository: move it inside")
	}
	_, root, err := e.readYAML(name)
	if err != nil {
		return "", err
	}
	anchorExtends(root, e.Dir(reference))
	data, err := yaml.Marshal(root)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "extends-*.yaml")
	if err != nil {
		return "", err
	}
	defer file.Close()
	e.names[file.Name()] = name
	_, err = file.Write(data)
	return file.Name(), err
}

func (e *extendedFiles) explain(err error) string {
	text, _, _ := strings.Cut(err.Error(), "\nYou may need to escape") // it goes on to quote the value
	if text != err.Error() {
		text += " Write $$ for a $ that starts no variable."
	}
	for temporary, name := range e.names {
		text = strings.ReplaceAll(text, temporary, name)
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(text, mountPoint+"/", "")), " ")
}

func (e *extendedFiles) remove() {
	for temporary := range e.names {
		_ = os.Remove(temporary) // the sandbox removes the whole folder too
	}
}

// anchorExtends makes the paths in a file's own extends absolute, since a loader is not told which
// file refers to one.
func anchorExtends(node *yaml.Node, dir string) {
	_, extends := entry(node, "extends")
	if _, file := entry(extends, "file"); file != nil {
		file.Value = absolute(dir, file.Value)
	}
	for _, child := range node.Content {
		anchorExtends(child, dir)
	}
}

func absolute(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}

// entry returns a key of a mapping and its value, or nil.
func entry(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil, nil
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}
