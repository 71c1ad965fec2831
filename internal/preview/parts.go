package preview

// Commands is what the PR's /preview commands have come to.
type Commands struct {
	// Count and Newest describe the comments that were last read. Commands up to the id
	// Newest have been carried out.
	Count  int   `json:"count,omitempty"`
	Newest int64 `json:"newest,omitempty"`
	// Behind is true if that read failed or lagged. A listing has no count to show this by.
	Behind bool `json:"behind,omitempty"`

	Stopped bool `json:"stopped,omitempty"`
	// Approvals lists the last commits that were approved, and Approved is the one that runs.
	Approvals []string `json:"approvals,omitempty"`
	Approved  string   `json:"approved,omitempty"`

	// Reactions have yet to be put on their comments.
	Reactions []Reaction `json:"reactions,omitempty"`
	// Hint says why the last command was not carried out, if it was not.
	Hint Hint `json:"hint,omitzero"`
}

// Reaction answers one command.
type Reaction struct {
	Comment int64 `json:"comment"`
	Done    bool  `json:"done,omitempty"`
}

// Hint is advice for the author of a command. Its Text is prpod's own, and quotes no comment.
type Hint struct {
	Author string `json:"author"`
	Text   string `json:"text"`
}

// Paths is the outcome of filter.paths, which GitHub's listing does not show.
type Paths struct {
	// Key stands for the commit, the base branch and the globs that were compared.
	Key     string `json:"key"`
	Touched bool   `json:"touched,omitempty"`
}

// Obstacle is what keeps a rollout's Pod from starting, where the Pod itself cannot show that.
type Obstacle struct {
	// State is Waiting for what may pass by itself, and Failed for what a person must mend.
	State  State  `json:"state"`
	Reason string `json:"reason"`
}

// Resources is what the record knows of the preview's further objects.
type Resources struct {
	// Kinds is noted before an object is made, so that it is found when its kind has left
	// the configuration.
	Kinds []Kind `json:"kinds,omitempty"`
	// Fault says why one could not be made. The server's words may differ from try to try,
	// so they are kept for as long as Refused, a digest of the object and the answer, holds.
	Fault   string `json:"fault,omitempty"`
	Refused string `json:"refused,omitempty"`
	// Warnings are the API server's, each after the kind and name of its object.
	Warnings []string `json:"warnings,omitempty"`
}

// Kind is a kind of Kubernetes object.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// Shown is what GitHub was last told about the preview.
type Shown struct {
	// Row is the digest of the preview's part of the comment.
	Row     string `json:"row,omitempty"`
	Comment int64  `json:"comment,omitempty"`

	// Deployment is the active one, and Target the digest of its commit and link.
	Deployment int64  `json:"deployment,omitempty"`
	Target     string `json:"target,omitempty"`
}
