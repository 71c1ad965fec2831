package preview

// Commands is what the PR's /preview commands have come to.
type Commands struct {
	// Count and Newest describe the comments that were last read. Commands up to the id
	// Newest have been carried out.
	Count  int   `json:"count,omitempty"`
	Newest int64 `json:"newest,omitempty"`
	// Behind is true if the comments must be read again, because the last read failed, lagged or
	// was skipped. GitHub's list of PRs has no count of comments that would show this.
	Behind bool `json:"behind,omitempty"`

	Stopped bool `json:"stopped,omitempty"`
	// InConsole is true if the last stop, start, restart or reset was an [Action].
	InConsole bool `json:"inConsole,omitempty"`
	// Reset is the id of the last /preview reset.
	Reset int64 `json:"reset,omitempty"`
	// Approvals lists the last commits that were approved, and Approved is the one that runs.
	Approvals []string `json:"approvals,omitempty"`
	Approved  string   `json:"approved,omitempty"`
	// ApprovedLinks is what a fork's description named at its last approval.
	ApprovedLinks []PR `json:"approvedLinks,omitempty"`

	// Reactions have yet to be put on their comments.
	Reactions []Reaction `json:"reactions,omitempty"`
	// Hint says why the last command was not carried out, if it was not.
	Hint Hint `json:"hint,omitzero"`
}

// Reaction answers one command.
type Reaction struct {
	Comment int64 `json:"comment"`
	Done    bool  `json:"done,omitempty"`
	// Stranger is true if the command's author is not known to have write permission.
	Stranger bool `json:"stranger,omitempty"`
}

// Hint is advice for the author of a command that was refused.
type Hint struct {
	Author string `json:"author"`
	Reason Reason `json:"reason"`
}

// IsForStranger reports whether the command's author is not known to have write permission.
func (h Hint) IsForStranger() bool {
	return h.Reason.HasCode(NoPermission) || h.Reason.HasCode(UnknownPermission)
}
