package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/prpod/prpod/internal/stack"
)

const (
	chartTimeout = 20 * time.Second
	chartLayer   = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

var (
	exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)
	// plainAddress has nothing by which an address could start with a prefix and lead elsewhere.
	plainAddress = regexp.MustCompile(`^(https?|oci)://[\w.:-]+(/[\w~+-][\w.~+-]*)+$`)
)

// chart downloads the stack's own chart, or a dependency that chartSources allows.
func (f *Fetcher) chart(ctx context.Context, chart stack.Chart, own *stack.Helm, sources []string) (data []byte, err error) {
	isAllowed := func(prefix string) bool {
		return strings.HasPrefix(chart.Address+"/", strings.TrimRight(prefix, "/")+"/")
	}
	isOwn := own != nil && own.Chart == chart.Address
	hasSource := plainAddress.MatchString(chart.Address) && slices.ContainsFunc(sources, isAllowed)
	if !isOwn && !hasSource {
		return nil, stack.Failf("the dependency %.200s is from none of chartSources: add its repository there, or commit the chart to the folder charts", chart.Address)
	}
	ctx, cancel := context.WithTimeout(ctx, chartTimeout)
	defer cancel()
	switch repository, inRegistry := strings.CutPrefix(chart.Address, "oci://"); {
	case inRegistry:
		data, err = f.fromRegistry(ctx, repository, chart.Version)
	case path.Ext(chart.Address) == ".tgz":
		data, err = download(ctx, chart.Address)
	case exactVersion.MatchString(chart.Version):
		data, err = f.Cache.get(ctx, "chart "+chart.String(), func() ([]byte, error) { return f.fromRepository(ctx, chart) })
	default:
		data, err = f.fromRepository(ctx, chart)
	}
	if err != nil {
		return nil, fmt.Errorf("the chart %s: %w", chart, err)
	}
	return data, nil
}

var errNoVersion = errors.New("there is no such version: publish it, or correct the name and the version")

func (f *Fetcher) pick(ctx context.Context, pick stack.Pick) (string, error) {
	switch result, err := f.Renderer.Render(ctx, &stack.Request{Pick: &pick}); {
	case err != nil:
		return "", err
	case result.Failure != "":
		return "", stack.Failure(result.Failure)
	case result.Picked == "":
		return "", errNoVersion
	default:
		return result.Picked, nil
	}
}

func (f *Fetcher) fromRepository(ctx context.Context, chart stack.Chart) ([]byte, error) {
	folder, chartName := path.Split(chart.Address)
	base, err := url.Parse(folder)
	if err != nil {
		return nil, err
	}
	index, err := download(ctx, folder+"index.yaml")
	if err != nil {
		return nil, err
	}
	picked, err := f.pick(ctx, stack.Pick{Name: chartName, Version: chart.Version, Index: index})
	if err != nil {
		return nil, err
	}
	if reference, inRegistry := strings.CutPrefix(picked, "oci://"); inRegistry {
		at := strings.LastIndex(reference, ":")
		return f.fromRegistry(ctx, reference[:max(at, 0)], reference[at+1:])
	}
	address, err := base.Parse(picked)
	if err != nil {
		return nil, err
	}
	return f.Cache.get(ctx, "chart "+address.String(), func() ([]byte, error) { return download(ctx, address.String()) })
}

func download(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be reached: check its name, its certificate and the network", request.URL.Host)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %d for %s: check the address, which must need no password", request.URL.Host, response.StatusCode, path.Base(request.URL.Path))
	}
	return readLimited(response.Body)
}

func readLimited(body io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, stack.MaxBytes+1))
	if len(data) > stack.MaxBytes {
		return nil, stack.Failf("it or its index is over %d MiB, which is the limit: take the chart from an OCI registry, or commit it", stack.MaxBytes>>20)
	}
	return data, err
}

// fromRegistry asks for the tag each time, since a registry lets it be pushed again. It uses the
// Docker config file's credentials, as waitForImage does.
func (f *Fetcher) fromRegistry(ctx context.Context, address, version string) ([]byte, error) {
	repository, err := name.NewRepository(address)
	if err != nil {
		return nil, stack.Failure("that is no address in a registry: correct it, and give the version by itself")
	}
	options := []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
	tag := strings.ReplaceAll(version, "+", "_")
	if !exactVersion.MatchString(version) {
		tags, err := remote.List(repository, options...)
		if err != nil {
			return nil, explainRegistry(err)
		}
		if tag, err = f.pick(ctx, stack.Pick{Name: path.Base(address), Version: version, Tags: tags}); err != nil {
			return nil, err
		}
	}
	image, err := remote.Image(repository.Tag(tag), options...)
	if err != nil {
		return nil, explainRegistry(err)
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, explainRegistry(err)
	}
	at := slices.IndexFunc(manifest.Layers, func(layer v1.Descriptor) bool { return layer.MediaType == chartLayer })
	if at < 0 {
		return nil, stack.Failure("that is no Helm chart: correct the address")
	}
	digest := manifest.Layers[at].Digest.String()
	return f.Cache.get(ctx, "layer "+digest, func() ([]byte, error) { return readLayer(repository.Digest(digest), options) })
}

func readLayer(digest name.Digest, options []remote.Option) ([]byte, error) {
	layer, err := remote.Layer(digest, options...)
	if err != nil {
		return nil, explainRegistry(err)
	}
	content, err := layer.Compressed()
	if err != nil {
		return nil, explainRegistry(err)
	}
	defer content.Close()
	return readLimited(content)
}

// explainRegistry quotes nothing of an answer, which may have a signed address in it.
func explainRegistry(err error) error {
	switch refusal, answered := errors.AsType[*transport.Error](err); {
	case !answered:
		return errors.New("its registry cannot be reached: check its name, its certificate and the network")
	case refusal.StatusCode == http.StatusNotFound:
		return errNoVersion
	case refusal.StatusCode == http.StatusUnauthorized, refusal.StatusCode == http.StatusForbidden:
		return errors.New("its registry refuses access: give prpod a Docker config file with a credential for it")
	default:
		return fmt.Errorf("its registry answers %d", refusal.StatusCode)
	}
}
