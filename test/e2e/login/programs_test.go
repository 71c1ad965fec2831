package login

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/cli/wait"
	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/await"
	"github.com/prpod/prpod/test/e2e/rig"
	"github.com/prpod/prpod/test/fakegithub"
	"github.com/prpod/prpod/test/fakekubelet"
)

func TestAShareLinkOpensOnePreviewUntilItIsRevoked(t *testing.T) {
	w := start(t, "maxPreviews: 2")
	shared, guest := w.share("web 1 --for 2d"), w.stranger()
	w.want(guest.Open(strings.Replace(shared, "/?", "/a?b=c&", 1)), 200, "web-pr-1 shows /a?b=c for share:web-pr-1")
	w.want(w.stranger().Open(strings.Replace(shared, "web-pr-1", "web-pr-2", 1)), 403)
	w.want(w.stranger().Open(strings.Replace(shared, "prpod_share", "prpod_token", 1)), 401)
	dev := w.signedIn("dev", "web-pr-1")
	w.want(dev.Open(shared), 200, "for dev")

	config, err := websocket.NewConfig("wss://"+web+"/socket", link)
	w.Must(err)
	config.Header.Set("Cookie", sessionCookie+"="+guest.Cookie(link, sessionCookie))
	conn, err := net.Dial("tcp", w.router)
	w.Must(err)
	w.Must(conn.SetDeadline(time.Now().Add(await.Patience)))
	socket, err := websocket.NewClient(config, conn)
	w.Must(err)
	defer socket.Close()

	// A lost record neither ends a link nor brings one back.
	loseRecord := func() {
		w.Must(w.Plane.ConfigMaps(w.Namespace).Delete(t.Context(), "web-pr-1", metav1.DeleteOptions{}))
		w.Resync()
		w.Converged()
		w.awaitReady("web-pr-1")
	}
	out, _ := w.Prpod(0, "share web 1 --revoke")
	w.Contains(out, "have ended")
	if _, err := io.Copy(io.Discard, socket); os.IsTimeout(err) {
		t.Error("a WebSocket outlives its link")
	}
	second := w.share("web 1")
	loseRecord()
	w.want(guest.Open(link+"/"), 401, "expired or been revoked", "Sign in")
	w.want(w.stranger().Open(shared), 401, "expired or been revoked")
	w.want(w.stranger().Open(second), 200)
	w.want(dev.Open(shared), 200, "for dev")

	brief, _ := w.Prpod(0, "share web 2 --for 1s")
	await.True(t, "the link to expire", func() bool {
		_, valid := login.Share.Open(login.Keys{key}, domain, strings.TrimSpace(brief[strings.Index(brief, "=")+1:]))
		return !valid
	})
	w.want(w.stranger().Open(strings.TrimSpace(brief)), 401, "expired or been revoked")
	w.share("web 1")
	left, err := w.Plane.ConfigMaps(w.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: preview.LabelShare})
	if err != nil || len(left.Items) != 1 {
		t.Errorf("want only the share object of web-pr-1, got %v, %v", left, err)
	}
	w.WantChanges(w.Resync(), 0, 0, 0)
}

func TestTheCommandsNameWhatIsWrong(t *testing.T) {
	w := start(t)
	w.Write("open.yaml", w.Configuration(rig.App("web", "acme/web")))
	for args, want := range map[string]string{
		"share web 9": "prpod explain web 9", "share wbe 1": "name one of web, api", "share wbe 1 --revoke": "name one of", "share web 1 --for 3": "with its unit",
		"share web 1 --for=-1h": "with its unit", "token acme/none": "no app has the repository", "token acme/web -c open.yaml": "has no login",
		"wait web-pr-1": "not a preview's link", "wait " + link + " --sha=": "7 to 40", "wait " + link + " --sha main": "7 to 40",
	} {
		_, said := w.Prpod(1, args)
		w.Contains(said, want)
	}
	_, said := w.Prpod(1, "token acme/web", "PRPOD_LOGIN_KEY=")
	w.Contains(said, "set PRPOD_LOGIN_KEY")
	_, said = w.Prpod(1, "token acme/web", "PRPOD_LOGIN_KEY=short")
	w.Contains(said, "has 5 bytes")
}

func TestATokenOpensOneRepositorysPreviews(t *testing.T) {
	w := start(t)
	token := w.token("https://github.com/Acme/Web.git")
	w.want(w.stranger().Get(w.link("web-pr-2")+"/", login.HeaderToken, token), 200, "for token:acme/web")
	w.want(w.stranger().Get(w.link("api-pr-1")+"/", login.HeaderToken, token), 403)
	w.want(w.stranger().Open(link+"/?prpod_token="+token), 403, "does not work in an address")

	trade := func(token string) login.IssuedToken {
		return rig.Decode[login.IssuedToken](w.Rig, w.stranger().Do("POST", link+"/.prpod/token", login.HeaderToken, token).Body)
	}
	narrow := trade(token)
	w.want(w.stranger().Get(link+"/", login.HeaderToken, narrow.Token), 200)
	w.want(w.stranger().Get(w.link("web-pr-2")+"/", login.HeaderToken, narrow.Token), 403)
	w.want(w.stranger().Do("POST", w.link("web-pr-2")+"/.prpod/token", login.HeaderToken, narrow.Token), 403)
	browser := w.stranger()
	w.want(browser.Open(link+"/a?prpod_token="+narrow.Token+"&b=c"), 200, "shows /a?b=c for token:acme/web")
	w.want(browser.Get(link+"/"), 200)

	brief, _ := w.Prpod(0, "token acme/web --for 5m")
	if long, short := time.Until(narrow.ExpiresAt), time.Until(trade(strings.TrimSpace(brief)).ExpiresAt); long > 2*time.Hour || short > 5*time.Minute {
		t.Errorf("the tokens for one preview last %s and %s", long, short)
	}
}

func TestAnActionsJobGetsInToItsOwnRepository(t *testing.T) {
	w := start(t)
	trade := func(status int, token, part string) {
		t.Helper()
		w.want(w.stranger().Do("POST", link+"/.prpod/token", login.HeaderToken, token), status, part)
	}
	w.GitHub.Break(fakegithub.Answer(503, ""))
	trade(503, w.Web.IDToken(link, time.Minute), "cannot be checked")
	w.GitHub.Break(fakegithub.Answer(503, "").On("jwks"))
	trade(503, w.Web.IDToken(link, time.Minute), "cannot be checked")
	w.GitHub.Break(nil)

	trade(200, w.Web.IDToken(link, time.Minute), "expiresAt")
	trade(403, w.Web.IDToken(link, -time.Minute), "expired")
	trade(403, w.Web.IDToken(w.link("web-pr-2"), time.Minute), "audience "+link)
	trade(403, w.api.IDToken(link, time.Minute), "no preview at this address")
	own, others := strings.Split(w.Web.IDToken(link, time.Minute), "."), strings.Split(w.api.IDToken(link, time.Minute), ".")
	trade(403, own[0]+"."+own[1]+"."+others[2], "refused")
	w.want(w.stranger().Get(link+"/", login.HeaderToken, strings.Join(own, ".")), 401, "POST /.prpod/token")

	quota := w.GitHub.QuotaUsed()
	trade(403, w.api.IDToken(link, time.Minute), "no preview at this address")
	if used := w.GitHub.QuotaUsed() - quota; used > 0 {
		t.Errorf("a further job used %d of the quota", used)
	}

	// A job goes by its repository's id: through a rename, and against a new repository with the old name.
	opens := func(repository *fakegithub.Repository, status int) {
		t.Helper()
		w.Must(w.Dispatch.Stop()) // or the console would go by the id that it knows
		w.serve().awaitReady("web-pr-1")
		issued := rig.Decode[login.IssuedToken](w.Rig, w.stranger().Do("POST", link+"/.prpod/token", login.HeaderToken, repository.IDToken(link, time.Minute)).Body)
		w.want(w.stranger().Get(link+"/", login.HeaderToken, issued.Token), status)
	}
	w.Web.Rename("acme/site")
	opens(w.Web, 200)
	opens(w.GitHub.AddRepository("acme/web"), 403)
}

func TestWaitInActionsPassesOnlyThatVeryCommit(t *testing.T) {
	w := newWorld(rig.New(t, withApps)).overPlainHTTP()
	w.configure()
	w.serve()
	address := w.link("web-pr-3")
	job := func(change fakegithub.Change) []string {
		w.Write("event-"+change.SHA, string(w.GitHub.Payload(change)))
		return append(w.Web.JobVariables(), "GITHUB_EVENT_PATH="+w.File("event-"+change.SHA), "GITHUB_OUTPUT="+w.File("output"), "KUBECONFIG=/absent", "PRPOD_LOGIN_KEY=")
	}

	opened := w.Web.Open()
	waiting := w.Begin("wait "+address+"/any/path", job(opened)...)
	waiting.AwaitProgress("does not exist yet")
	w.Deliver(opened)
	out, said := waiting.End(0)
	token := strings.TrimSpace(strings.TrimPrefix(w.Read(w.File("output")), "token="))
	w.Contains(out+said, "web-pr-3 is ready at "+opened.SHA[:7], "\n::add-mask::"+token+"\n")
	w.want(w.stranger().Open(address+"/?prpod_token="+token), 200, "for actions:acme/web")
	w.want(w.stranger().Get(w.link("web-pr-1")+"/", login.HeaderToken, token), 403)

	// The old commit serves all along, and the failure of one commit says nothing about the next.
	broken := w.PushWith(3, fakekubelet.Crashing)
	waiting = w.Begin("wait "+address, job(broken)...)
	waiting.AwaitProgress("has the commit " + opened.SHA[:7])
	w.Deliver(broken)
	_, said = waiting.End(2)
	w.Contains(said, "has failed at "+broken.SHA[:7]+": a container is crashing with exit code 1")

	slow := w.PushWith(3, rig.Pending)
	waiting = w.Begin("wait -o json "+address, job(slow)...)
	waiting.AwaitProgress("has the commit " + broken.SHA[:7])
	w.Deliver(slow)
	waiting.AwaitProgress("is starting")
	last := w.Deliver(w.Web.Push(3))
	out, _ = waiting.End(2)
	if result := rig.Decode[wait.Result](w.Rig, out); result.Outcome != "failed" || result.Commit != last.SHA || !strings.Contains(result.Message, "moved on") {
		t.Errorf("got %+v", result)
	}

	_, said = w.Prpod(1, "wait --sha "+last.SHA+" "+address, w.api.JobVariables()...)
	w.Contains(said, "the job's repository has no preview")
	_, said = w.Prpod(1, "wait --sha "+last.SHA+" "+address, "GITHUB_ACTIONS=true")
	w.Contains(said, "id-token: write")
	w.Write("push", `{"ref": "refs/heads/main"}`)
	_, said = w.Prpod(1, "wait "+address, append(w.Web.JobVariables(), "GITHUB_EVENT_PATH="+w.File("push"))...)
	w.Contains(said, "name it with --sha")

	w.Deliver(w.Web.Close(3))
	w.AwaitState("web-pr-3", preview.Closed, "")
	_, said = w.Prpod(2, "wait --timeout 10s "+address, job(opened)...)
	w.Contains(said, "Error: web-pr-3 has ended: its PR is closed")

	// An end from before the wait may be about to be undone, and a call for the last token may fail.
	reopened := w.Web.Reopen(3)
	waiting = w.Begin("wait "+address, job(reopened)...)
	waiting.AwaitProgress("its PR is closed")
	w.GitHub.Break(fakegithub.Answer(503, "").On("idtoken").Times(1))
	w.Deliver(reopened)
	waiting.End(0)
}

func TestWaitWithATokenAndWithoutALogin(t *testing.T) {
	w := newWorld(rig.New(t, withApps)).overPlainHTTP()
	w.configure()
	w.Web.Open()
	token, sha := "PRPOD_TOKEN="+w.token("acme/web")+"\n", w.Web.Heads()[1]
	early := w.Begin(fmt.Sprintf("wait %s/?preview=1 --sha %.7s --token-file token", w.link("web"), strings.ToUpper(sha)), token)
	early.AwaitProgress("cannot be reached")
	w.serve()
	early.End(0)
	w.want(w.stranger().Get(w.link("web-pr-1")+"/", login.HeaderToken, w.Read(w.File("token"))), 200)

	_, said := w.Prpod(1, "wait "+w.link("web-pr-1"))
	w.Contains(said, "set PRPOD_TOKEN")
	_, said = w.Prpod(1, "wait "+w.link("api-pr-1"), token)
	w.Contains(said, "does not cover")
	_, said = w.Prpod(1, "wait --timeout 3s "+w.link("web-pr-7"), token)
	w.Contains(said, "not ready after 3s")

	w.Write("prpod.yaml", w.Configuration(rig.App("web", "acme/web"))+"url: http://"+domain+w.port)
	await.True(t, "the login to go", func() bool { return w.stranger().Get(w.link("web-pr-1")+"/").Status == 200 })
	out, _ := w.Prpod(0, "wait -o json --token-file token "+w.link("web-pr-1"), token)
	if result := rig.Decode[wait.Result](w.Rig, out); result.Outcome != "ready" || result.Serving != sha || w.Read(w.File("token")) != "" {
		t.Errorf("got %+v", result)
	}
	_, said = w.Prpod(1, "wait "+w.link("wbe-pr-1"))
	w.Contains(said, "no preview at this address")
}
