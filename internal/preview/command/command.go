// Package command reads the /preview commands in a PR's comments.
package command

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/preview"
)

const prefix = "/preview"

// Verb is what a command asks for.
type Verb string

// The verbs.
const (
	Approve Verb = "approve"
	Stop    Verb = "stop"
	Start   Verb = "start"
	Restart Verb = "restart"
	Reset   Verb = "reset"
)

// IsAction reports whether the console may ask for the verb too. A fork is approved only on its PR.
func (v Verb) IsAction() bool { return v == Stop || v == Start || v == Restart || v == Reset }

// Command is one comment's request, or one from the console.
type Command struct {
	// Comment is zero for a command from the console.
	Comment int64
	Author  string
	// At is when the comment was written, by GitHub's clock.
	At   time.Time
	Verb Verb
	// App is "" for all the repository's apps.
	App string
	// SHA is the commit to approve.
	SHA string
	// Refusal says why the command is not carried out. It is zero if the command is.
	Refusal preview.Reason
}

// Line returns the command in a comment's body, or "" if it is not one. Only the first
// line counts, so that a quotation, or a bot that repeats a PR's text, commands nothing.
func Line(body string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(body), "\n")
	words := strings.Fields(line[:min(len(line), 200)])
	if len(words) == 0 || !strings.EqualFold(words[0], prefix) {
		return ""
	}
	return strings.ToLower(strings.Join(words, " "))
}

var fullSHA = regexp.MustCompile(`^[0-9a-f]{40}$`)

// Parse reads what [Line] returned, for a repository with these apps.
func Parse(line string, apps []string) Command {
	words := append(strings.Fields(line), "", "")[1:]
	c := Command{Verb: Verb(words[0])}
	argument, more := words[1], len(words) > 2 && words[2] != ""
	switch {
	case c.Verb != Approve && !c.Verb.IsAction():
		c.Refusal = preview.Reason{Code: preview.UnknownCommand}
	case c.Verb == Approve && (more || !fullSHA.MatchString(argument)):
		c.Refusal = preview.Reason{Code: preview.NotACommit}
	case c.Verb == Approve:
		c.SHA = argument
	case more || argument != "" && !slices.Contains(apps, argument):
		c.Refusal = preview.Reason{Code: preview.UnknownApp, Value: string(c.Verb), Detail: strings.Join(apps, "`, `")}
	default:
		c.App = argument
	}
	return c
}
