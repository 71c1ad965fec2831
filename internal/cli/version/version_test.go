package version

import "testing"

func TestOnlyATaggedVersionHasPublishedImages(t *testing.T) {
	for version, want := range map[string]bool{
		"v1.2.3": true, "v0.2.0-rc.1": true,
		"": false, "v1.2.3+dirty": false, "v0.0.0-20270102070000-0123456789ab": false, "v1.2.4-0.20270102070000-0123456789ab": false,
	} {
		if isTagged(version) != want {
			t.Errorf("%q: want %t", version, want)
		}
	}
}
