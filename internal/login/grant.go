package login

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/prpod/prpod/internal/config"
	"github.com/prpod/prpod/internal/preview/repo"
)

// The names that programs and links use.
const (
	HeaderToken = "X-Prpod-Token" //nolint:gosec // it names a header
	HeaderUser  = "X-Prpod-User"
	QueryToken  = "prpod_token"
	QueryShare  = "prpod_share"
	// ShareUser starts the name that the guest of a share link goes by.
	ShareUser = "share:"
)

// The passes that open previews. Their names go into their keys, so none may be renamed.
const (
	// Session is the cookie of one of the previews' hosts.
	Session Kind[Grant] = "session"
	// Token and Share are for the host of the configuration's url, and so for all under it.
	Token Kind[Grant] = "token"
	Share Kind[Grant] = "share link"

	// SignIn gives a host a session, and SignOut ends that.
	SignIn  Kind[Ticket] = "sign-in ticket"
	SignOut Kind[Ticket] = "sign-out ticket"
)

const (
	// TicketLife allows for a redirect, and for clocks that differ a little.
	TicketLife = 45 * time.Second
	// testRunLife is how long a token for one preview lasts.
	testRunLife = 2 * time.Hour
)

// Grant says who may open which previews, and until when.
type Grant struct {
	// User is what the app is told in [HeaderUser].
	User       string    `json:"user"`
	Repository repo.Name `json:"repository"`
	// RepositoryID is set for an Actions job, whose repository may have taken over another's name.
	RepositoryID int64 `json:"repositoryID,omitempty"`
	// Preview is the name of the one preview, or "" for all of the repository's.
	Preview string `json:"preview,omitempty"`
	// Share is set for a share link. The grant ends when the preview's share object has another UID, or none.
	Share types.UID `json:"share,omitempty"`
	Until time.Time `json:"until"`
	// Joined names the links of the same stack, and the hosts of linked previews, that the browser has been led through.
	Joined []string `json:"joined,omitempty"`
	// PausedAt is how many links had been joined when the browser was last shown a page between them.
	PausedAt int `json:"pausedAt,omitempty"`
}

// Ticket takes a grant to one host, in the browser that has the nonce of its Challenge.
type Ticket struct {
	Grant     Grant  `json:"grant,omitzero"`
	Challenge string `json:"challenge"`
}

// After returns the time at which something that starts now expires, in the whole seconds of a pass.
func After(life time.Duration) time.Time { return time.Now().Add(life).UTC().Truncate(time.Second) }

// ShareLink makes a link that opens one preview with no account. share is the UID of the preview's share object.
func ShareLink(keys Keys, cfg *config.Config, app *config.App, number int, share types.UID, until time.Time) string {
	name := app.Ref(number).Name()
	grant := Grant{User: ShareUser + name, Repository: app.Repository, Preview: name, Share: share, Until: until}
	return cfg.HostURL(name) + "/?" + QueryShare + "=" + Share.Sign(keys, cfg.URL.Hostname(), until, grant)
}

// IssuedToken is the answer to a request for one preview's token. Its JSON form is public.
type IssuedToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// IssueForPreview makes a token for a test run against one preview. It does not outlast a grant that has an end.
func IssueForPreview(keys Keys, cfg *config.Config, grant Grant, preview string) IssuedToken {
	grant.Preview = preview
	if latest := After(testRunLife); grant.Until.IsZero() || grant.Until.After(latest) {
		grant.Until = latest
	}
	return IssuedToken{Token: Token.Sign(keys, cfg.URL.Hostname(), grant.Until, grant), ExpiresAt: grant.Until}
}
