package guard

import (
	"net/http"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/web/page"
)

const sendAToken = "A program sends a token in the header " + login.HeaderToken + ": `prpod token` makes one, and `prpod wait` gets one for an Actions job."

// None of these pages names an app or a preview.
var (
	signInNeeded = &page.Notice{
		Status: http.StatusUnauthorized, State: "private",
		Title: "This address needs a login", Next: "You are not signed in, or your session has ended.", ForPrograms: sendAToken,
	}
	badToken = &page.Notice{
		Status: http.StatusUnauthorized, State: "refused", Title: "The token is not valid",
		Next: "It has expired, or its key has been replaced. An Actions job first trades its own token at POST " + login.PathToken + ", as prpod wait does.",
	}
	badTicket = &page.Notice{
		Status: http.StatusUnauthorized, State: "refused",
		Title: "The sign-in did not finish", Next: "It took too long, or began in another browser. If this keeps happening, allow cookies for this site.",
	}
	linkEnded = &page.Notice{
		Status: http.StatusUnauthorized, State: "ended",
		Title: "This link has expired or been revoked", Next: "Ask the person who sent it for a new one, or sign in if you have an account.",
	}
	notCovered = &page.Notice{
		Status: http.StatusForbidden, State: "refused",
		Title: "Your access does not cover this address", Next: "Your link, token or session is for another preview or another repository.",
	}
	tokenTooWide = &page.Notice{
		Status: http.StatusForbidden, State: "refused", Title: "A repository's token does not work in an address",
		Next: "Addresses end up in logs. Send it in the header " + login.HeaderToken + ", or use the token for one preview that prpod wait gives.",
	}
	otherSite = &page.Notice{
		Status: http.StatusForbidden, State: "refused", Title: "Another site's page may not use this preview",
		Next: "Open the preview's link in a tab of its own. For a path that other sites must reach, such as a single sign-on's callback, the app can set publicPaths.",
	}
	notAVisit = &page.Notice{
		Status: http.StatusForbidden, State: "refused", Title: "This address is for a browser", Next: "Open it in a tab of its own.", ForPrograms: sendAToken,
	}
	badTokenRequest = &page.Notice{
		Status: http.StatusBadRequest, State: "refused", Title: "This address trades one token for another",
		Next: "Send a POST with a repository's token, or an Actions job's, in the header " + login.HeaderToken + ".",
	}
	signOutFailed = &page.Notice{
		Status: http.StatusBadRequest, State: "failed", Title: "You are still signed in on this host", Next: "The sign-out took too long.",
		Buttons: []page.Button{{Label: "Sign out", URL: login.PathSignOut}},
	}
	noKey = &page.Notice{
		Status: http.StatusServiceUnavailable, State: "failed", Title: "The login is not set up",
		Next: "Previews stay closed until it is. An administrator can run prpod doctor to see what is missing.",
	}
)

func ownHostOnly(address string) page.Notice {
	return page.Notice{
		Status: http.StatusForbidden, State: "refused",
		Title: "A fork's preview is served only on its own host", Next: "Open " + address + ".",
	}
}

func signingIn(onward string) page.Notice {
	return page.Notice{
		Status: http.StatusOK, State: "starting", Title: "Signing you in", Next: "This preview has several hosts, and each gets a session of its own.",
		Onward: onward, Buttons: []page.Button{{Label: "Continue", URL: onward}},
	}
}
