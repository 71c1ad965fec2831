package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestSleepAfter(t *testing.T) {
	const refused = -1
	for text, want := range map[string]time.Duration{
		"5s": 5 * time.Second, "1h30m": 90 * time.Minute, "2d": 48 * time.Hour, "never": 0, "": 0,
		"4s": refused, "0": refused, "0s": refused, "30": refused, "-5m": refused, "30 min": refused, "true": refused,
	} {
		cfg, err := Parse("prpod.yaml", fmt.Appendf(nil, "apiVersion: prpod/v1\napps:\n- name: web\n  repository: a/b\n  pod: {spec: {containers: [{name: a, image: a}]}}\n  sleepAfter: %s\n", text), nil)
		switch {
		case want == refused && !strings.Contains(fmt.Sprint(err), "such as 30m"), want != refused && err != nil:
			t.Errorf("%q: %v", text, err)
		case want != refused && cfg.Apps[0].SleepAfter != want:
			t.Errorf("%q is %s", text, cfg.Apps[0].SleepAfter)
		}
	}
}
