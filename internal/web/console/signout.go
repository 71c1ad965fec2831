package console

import (
	"net/http"

	"github.com/prpod/prpod/internal/login"
)

// askToSignOut changes nothing, since any page can send a browser here.
func (v *visit) askToSignOut() {
	trip := login.TripOf(v.r)
	end, ok := v.destination(trip)
	person, signedIn := v.person()
	switch {
	case !ok:
	case !signedIn && end.Host == "":
		signedOutPage(v.cfg).Write(v.w, v.r)
	default:
		signOutPage(v.cfg, person, trip, end).Write(v.w, v.r)
	}
}

// signOut ends the console's session, and gives the host that the person came from a ticket to end its own.
func (v *visit) signOut() {
	trip := login.TripOf(v.r)
	end, ok := v.destination(trip)
	if !ok {
		return
	}
	login.ConsoleCookie.Clear(v.w, v.cfg)
	if end.Host == "" {
		login.Redirect(v.w, login.ConsoleSignOut, http.StatusSeeOther)
		return
	}
	// A page takes the browser there, since the form's policy does not let a redirect leave this host.
	ticket := login.SignOut.Sign(v.Keys, end.Host, login.After(login.TicketLife), login.Ticket{Challenge: trip.Challenge})
	signingOutPage(login.Trip{}.WithTicket(v.cfg.Origin(end.Host)+login.PathSignOut, ticket)).Write(v.w, v.r)
}
