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

// idFresh is how long a repository's id is used before it is read again. A job of any repository
// on GitHub can make the console need one, and must not be able to use up the quota.
const idFresh = 10 * time.Minute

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
	id int64
	at time.Time
}

// Check returns nil if the token is for this audience, and from a job of the repository. It goes by
// the repository's id, since a name can pass to someone else.
func (a *Actions) Check(ctx context.Context, token, audience string, name repo.Name) error {
	issuer := a.API.ActionsIssuer()
	provider, err := a.known.discover(ctx, issuer)
	if err != nil {
		return err
	}
	// An enterprise can have its name added to the issuer. The keys stay the same.
	verified, err := provider.Verifier(&oidc.Config{ClientID: audience, SkipIssuerCheck: true}).Verify(ctx, token)
	if err != nil && strings.Contains(err.Error(), "fetching keys") { // the library has no type for this
		return err
	}
	var job struct {
		RepositoryID string `json:"repository_id"`
	}
	if err != nil || !strings.HasPrefix(verified.Issuer+"/", issuer+"/") || verified.Claims(&job) != nil {
		return fmt.Errorf("%w: it has expired, or is neither prpod's nor an Actions job's for the audience %s", ErrRefused, audience)
	}
	otherRepository := fmt.Errorf("%w: the job's repository has no preview at this address", ErrRefused)
	if name == "" {
		return otherRepository
	}
	id, err := a.idOf(ctx, name)
	if err == nil && job.RepositoryID != strconv.FormatInt(id, 10) {
		return otherRepository
	}
	return err
}

// idOf goes on with an old answer while GitHub is away.
func (a *Actions) idOf(ctx context.Context, name repo.Name) (int64, error) {
	stored, _ := a.ids.Load(name)
	last, known := stored.(readID)
	if known && time.Since(last.at) < idFresh {
		return last.id, nil
	}
	id, err := a.API.RepositoryID(ctx, name)
	if err != nil && known {
		id, err = last.id, nil
	}
	if err == nil {
		a.ids.Store(name, readID{id: id, at: time.Now()})
	}
	return id, err
}
