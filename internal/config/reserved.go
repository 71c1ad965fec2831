package config

// reservedKeys name features that this version lacks. A file may switch them off. One that
// asks for them is told so, and is not left to think that it got them.
type reservedKeys struct {
	Replicate    *deferred  `json:"replicate"`
	Resources    []deferred `json:"resources"`
	WaitForImage bool       `json:"waitForImage"`
	MaxPreviews  int        `json:"maxPreviews"`
	Feedback     struct {
		Comment    bool `json:"comment"`
		Deployment bool `json:"deployment"`
	} `json:"feedback"`
}

type filterKeys struct {
	Filter
	Paths []string `json:"paths"`
}

func (c *checker) reserved(v *value, keys appKeys) {
	for _, key := range []struct {
		at    *value
		asked bool
	}{
		{v.field("replicate"), v.field("replicate") != nil},
		{v.field("resources"), len(keys.Resources) > 0},
		{v.field("waitForImage"), keys.WaitForImage},
		{v.field("maxPreviews"), keys.MaxPreviews != 0},
		{v.field("feedback"), keys.Feedback.Comment || keys.Feedback.Deployment},
		{v.field("filter").field("paths"), len(keys.Filter.Paths) > 0},
		{v.field("forks"), keys.Forks == "approve"},
	} {
		if key.asked {
			c.fail(key.at, "this version of prpod cannot do that: remove the key")
		}
	}
}
