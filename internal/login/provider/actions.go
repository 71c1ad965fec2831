package provider

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/preview/repo"
)

// A repository's id is read again after idFresh, and after idRetry if that failed. A job of any
// repository on GitHub can make the console need one, and must not be able to use up the quota.
const (
	idFresh = 10 * time.Minute
	idRetry = 30 * time.Second
)

// ErrRefused marks the error for a token that does not let its job in.
var ErrRefused = errors.New("the token is refused")

// Actions checks the OIDC tokens of GitHub Actions jobs.
type Actions struct {
	API *github.Client

	known issuers
	// ids maps a repository's name to its [readID].
	ids sync.Map
}

type readID struct {
	id    int64
	err   error
	until time.Time
}

// Check returns the repository's id if the token is for this audience, and from a job of that
// repository. It goes by the id, since the configuration may still have a former name.
func (a *Actions) Check(ctx context.Context, token, audience string, name repo.Name) (int64, error) {
	issuer := a.API.ActionsIssuer()
	provider, err := a.known.discover(ctx, issuer)
	if err != nil {
		return 0, err
	}
	// An enterprise can have its name added to the issuer. The keys stay the same.
	verified, err := provider.Verifier(&oidc.Config{ClientID: audience, SkipIssuerCheck: true}).Verify(ctx, token)
	if err != nil && strings.Contains(err.Error(), "fetching keys") { // the library has no type for this
		return 0, err
	}
	var job struct {
		RepositoryID string `json:"repository_id"`
	}
	if err != nil || !strings.HasPrefix(verified.Issuer+"/", issuer+"/") || verified.Claims(&job) != nil {
		return 0, fmt.Errorf("%w: it has expired, or is neither prpod's nor an Actions job's for the audience %s", ErrRefused, audience)
	}
	otherRepository := fmt.Errorf("%w: the job's repository has no preview at this address", ErrRefused)
	if name == "" {
		return 0, otherRepository
	}
	id, err := a.idOf(ctx, name)
	if err == nil && job.RepositoryID != strconv.FormatInt(id, 10) {
		return 0, otherRepository
	}
	return id, err
}

// idOf goes on with an old answer while GitHub is away.
func (a *Actions) idOf(ctx context.Context, name repo.Name) (int64, error) {
	stored, _ := a.ids.Load(name)
	last, _ := stored.(readID)
	if time.Now().Before(last.until) {
		return last.id, last.err
	}
	switch id, err := a.API.RepositoryID(context.WithoutCancel(ctx), name); { // a caller who leaves must not store a failure
	case err == nil:
		last = readID{id: id, until: time.Now().Add(idFresh)}
	case last.id != 0:
		last.until = time.Now().Add(idRetry)
	default:
		last = readID{err: err, until: time.Now().Add(idRetry)}
	}
	a.ids.Store(name, last)
	return last.id, last.err
}
