package baseline

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var now = time.Date(2027, 1, 10, 12, 0, 0, 0, time.UTC)

func TestDates(t *testing.T) {
	for text, want := range map[string]string{
		"2027-01-10":                "2027-01-10 23:59:59",
		"2027-01-10T15:00:00+02:00": "2027-01-10 13:00:00",
		"2027-01-10T13:00:00+02:00": "has passed",
		"2027-01-09":                "has passed",
		"3.4.27":                    "as 3 April 2027 or as 4 March 2027: write 2027-04-03 or 2027-03-04",
		"04/04/2027":                "write year, month and day",
		"31/01/2027":                "write year, month and day",
		"2027-02-30":                "write year, month and day",
		"2027-02-01 10:00":          "in UTC or in your time zone",
		" ":                         "needs an end",
	} {
		if got := fmt.Sprint(ParseUntil(text, now)); !strings.Contains(got, want) {
			t.Errorf("%q gives %s", text, got)
		}
	}
}

// The annotation is the first stored format, which every later prpod must read.
func excepted(enforce string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Labels:      map[string]string{label("enforce"): enforce, label("warn"): "restricted"},
		Annotations: map[string]string{"prpod/exception": `{"version":1,"reason":"r","until":"2027-01-01T00:00:00Z","returnTo":{"level":"baseline","version":"v1.30"}}`},
	}}
}

func TestRestoreNeverLowers(t *testing.T) {
	for enforce, want := range map[string]string{"privileged": "baseline:v1.30", "restricted": "restricted (unpinned)"} {
		namespace := excepted(enforce)
		if err := Restore(namespace, now); err != nil || StatusOf(namespace, now).Enforce.String() != want || StatusOf(namespace, now).Exception != nil {
			t.Errorf("from %s: %+v, %v", enforce, StatusOf(namespace, now), err)
		}
	}
}

func TestARaiseEndsTheExceptionThatItOvertakes(t *testing.T) {
	namespace := excepted("privileged")
	err := Raise(namespace, Mode{Level: "baseline", Version: "v1.31"})
	if s := StatusOf(namespace, now); err != nil || s.Exception != nil || s.Warn.String() != "restricted:v1.31" {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestAnExceptionThatCannotBeReadIsAFault(t *testing.T) {
	for _, text := range []string{"", "{}", `{"version":2}`} {
		namespace := excepted("privileged")
		namespace.Annotations["prpod/exception"] = text
		if StatusOf(namespace, now).Fault == "" || Restore(namespace, now) == nil {
			t.Errorf("%q passes", text)
		}
	}
}

func TestARaiseCannotGoBackToFewerRules(t *testing.T) {
	if err := Raise(excepted("privileged"), Mode{Level: "restricted", Version: "v1.0"}); !strings.Contains(fmt.Sprint(err), "pinned to v1.30") {
		t.Errorf("got %v", err)
	}
}
