//go:build cluster

package cluster

import (
	"fmt"
	"testing"

	"github.com/prpod/prpod/test/fakegithub"
)

// sleepOfAChart is for the app sleeper, which is the sample's chart with sleepAfter.
func sleepOfAChart(t *testing.T) {
	t.Parallel()
	if got := kubectl(t, `-n prpod get ksvc pr-opened -o jsonpath={.spec.template.metadata.annotations.autoscaling\.knative\.dev/min-scale}`); got != "1" {
		t.Errorf("pr-opened has the min-scale %q", got)
	}
	s := openShop(t, "sleeper", bridge)
	link := host(s.app, s.number)
	awaitNoPod := func() { t.Helper(); awaitOutput(t, "-n "+s.name()+" get pods -o name", empty) }
	s.awaitServing("v0", "hello")
	stop := keepCalling(t, link)
	_, err := s.query(s.name()+"-db", s.password(), "insert into notes values ('mine')")
	must(t, err)
	stop()
	awaitNoPod()

	s.push("v1", fakegithub.Files{"chart/values.yaml": fmt.Sprintf("{image: shop, greeting: hi, migration: %q}", "alter table notes add column author text")})
	awaitComment(t, s.app, s.number, fmt.Sprintf("| `%.7s` |  |", world.repositories[s.app].Heads()[s.number])) // it serves, and nothing is on its way
	awaitNoPod()

	// One request is enough, and it is passed on only when the api and the database are there too.
	if answer, err := get(t.Context(), world.inside, router+"/upstream/greeting", link); err != nil {
		t.Fatalf("the request that wakes it gets %q, %v", answer, err)
	}
	stop = keepCalling(t, link)
	s.wantRows("two sleeps", "seed", "mine")
	_, err = s.query(s.name()+"-db", s.password(), "select author from notes")
	must(t, err)
	stop()
	s.close()
}
