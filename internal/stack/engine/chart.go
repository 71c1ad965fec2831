package engine

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/prpod/prpod/internal/stack"
)

// This file loads a chart with its dependencies, as `helm dependency build` would leave it.

const chartFile = "Chart.yaml"

func loadChart(r *stack.Reader) (*chart.Chart, error) {
	if helm := r.Spec.Helm; helm.Chart != "" {
		return loadPackaged(r, stack.Chart{Address: helm.Chart, Version: helm.Version})
	}
	return loadFolder(r, r.Spec.Helm.Path, nil)
}

func loadPackaged(r *stack.Reader, wanted stack.Chart) (*chart.Chart, error) {
	data, known := r.Charts[wanted.String()]
	if !known {
		if !slices.Contains(r.Needs.Charts, wanted) {
			r.Needs.Charts = append(r.Needs.Charts, wanted)
		}
		return nil, stack.ErrNeeds
	}
	return loadArchive(wanted.String(), data)
}

func loadArchive(name string, data []byte) (*chart.Chart, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(data))
	if err != nil {
		return nil, stack.Failf("%s is no valid chart: %v", name, err)
	}
	return loaded, nil
}

// loadFolder loads a chart from the repository. parents lists the charts that depend on it.
func loadFolder(r *stack.Reader, dir string, parents []string) (*chart.Chart, error) {
	switch file, known := r.Read(stack.Need{Path: dir, Whole: true}); {
	case !known:
		return nil, stack.ErrNeeds
	case slices.Contains(parents, dir):
		return nil, stack.Failf("the chart in %s depends on itself: remove that from its dependencies", dir)
	case file.Type == stack.Regular && path.Ext(dir) == ".tgz":
		return loadArchive(dir, file.Data)
	case r.Files[path.Join(dir, chartFile)].Type != stack.Regular:
		return nil, stack.Failf("%s is not in the repository at this commit: add the chart, or name the folder that has it", path.Join(dir, chartFile))
	}
	files, err := chartFiles(r, dir)
	if err != nil {
		return nil, err
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		valuesFile := path.Join(dir, "values.yaml")
		_, valuesErr := parseValues(valuesFile, r.Files[valuesFile].Data)
		return nil, cmp.Or(valuesErr, stack.Failf("%s: %v", dir, err))
	}
	loaded.SetDependencies(slices.DeleteFunc(loaded.Dependencies(), func(c *chart.Chart) bool { return isOutdated(loaded, c) })...)
	for _, dependency := range loaded.Metadata.Dependencies {
		if err := addDependency(r, loaded, dependency, append(slices.Clone(parents), dir)); err != nil && r.Needs.Empty() {
			return nil, err
		}
	}
	if !r.Needs.Empty() {
		return nil, stack.ErrNeeds
	}
	return loaded, nil
}

// chartFiles leaves out what .helmignore names.
func chartFiles(r *stack.Reader, dir string) (files []*archive.BufferedFile, _ error) {
	ignoreFile := path.Join(dir, ignore.HelmIgnore)
	rules, err := ignore.Parse(bytes.NewReader(r.Files[ignoreFile].Data))
	if err != nil {
		return nil, stack.Failf("%s: %v", ignoreFile, err)
	}
	rules.AddDefaults()
	for _, full := range r.FilesIn(dir) {
		name, _ := stack.Within(dir, full)
		ignored := rules.Ignore(name, fileInfo{})
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			ignored = ignored || rules.Ignore(folder, fileInfo{isDir: true})
		}
		if !ignored {
			files = append(files, &archive.BufferedFile{Name: name, Data: bytes.TrimPrefix(r.Files[full].Data, []byte("\ufeff"))})
		}
	}
	return files, nil
}

// fileInfo has the one method that the rules of .helmignore call.
type fileInfo struct {
	fs.FileInfo
	isDir bool
}

func (f fileInfo) IsDir() bool { return f.isDir }

// isOutdated reports whether Chart.yaml asks only for other versions of a chart in the folder charts.
func isOutdated(parent, committed *chart.Chart) bool {
	isNamed := slices.ContainsFunc(parent.Metadata.Dependencies, func(d *chart.Dependency) bool { return d.Name == committed.Name() })
	return isNamed && !slices.ContainsFunc(parent.Metadata.Dependencies, func(d *chart.Dependency) bool { return satisfies(committed, d) })
}

// satisfies takes any version for a dependency that has nowhere else to come from.
func satisfies(c *chart.Chart, dependency *chart.Dependency) bool {
	anyVersion := dependency.Version == "" || !strings.Contains(dependency.Repository, "://")
	return c.Name() == dependency.Name && (anyVersion || chartutil.IsCompatibleRange(dependency.Version, c.Metadata.Version))
}

// addDependency adds a dependency that the chart's folder charts lacks. The last of dirs is the chart's.
func addDependency(r *stack.Reader, parent *chart.Chart, dependency *chart.Dependency, dirs []string) error {
	if slices.ContainsFunc(parent.Dependencies(), func(c *chart.Chart) bool { return satisfies(c, dependency) }) {
		return nil
	}
	dir := dirs[len(dirs)-1]
	file := path.Join(dir, chartFile)
	var loaded *chart.Chart
	var err error
	switch local, isLocal := strings.CutPrefix(dependency.Repository, "file://"); {
	case isLocal:
		folder, inside := stack.Join(dir, local)
		if !inside {
			return stack.Failf("%s: the dependency %s is at %s, which leaves the repository: move it inside", file, dependency.Name, local)
		}
		loaded, err = loadFolder(r, folder, dirs)
	case !strings.Contains(dependency.Repository, "://"):
		return stack.Failf("%s: the dependency %s is not in the folder charts, and its repository %q is no address: write the address, or commit the chart there",
			file, dependency.Name, dependency.Repository)
	default:
		loaded, err = loadPackaged(r, stack.Chart{Address: strings.TrimRight(dependency.Repository, "/") + "/" + dependency.Name, Version: lockedVersion(parent, dependency)})
	}
	if err == nil {
		parent.AddDependency(loaded)
	}
	return err
}

// lockedVersion is the version in Chart.lock, unless Chart.yaml has since moved on from it.
func lockedVersion(parent *chart.Chart, dependency *chart.Dependency) string {
	if parent.Lock == nil {
		return dependency.Version
	}
	for _, locked := range parent.Lock.Dependencies {
		if locked == nil || locked.Name != dependency.Name || locked.Repository != dependency.Repository {
			continue
		}
		if fits, _ := pick(&stack.Pick{Version: dependency.Version, Tags: []string{locked.Version}}); fits != "" {
			return locked.Version
		}
	}
	return dependency.Version
}

// chartDigest stands for all the files of a chart and of its dependencies.
func chartDigest(c *chart.Chart) string {
	var parts []string
	for _, file := range c.Raw {
		parts = append(parts, fmt.Sprintf("%s %x", file.Name, sha256.Sum256(file.Data)))
	}
	for _, dependency := range c.Dependencies() {
		parts = append(parts, chartDigest(dependency))
	}
	slices.Sort(parts)
	return digest(strings.Join(parts, "\n"))
}

func digest(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }
