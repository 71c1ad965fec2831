package pages

import (
	"github.com/prpod/prpod/internal/linked"
	"github.com/prpod/prpod/internal/login/provider"
	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/preview/repo"
)

// linkedLine is one line about a preview's linked PRs.
type linkedLine struct {
	linked.Line
	// Pull is the address of the line's PR, or "".
	Pull string
	// Previews are those of the line's that the visitor may open in the console.
	Previews []row
}

func (v *visit) linkedOf(s subject) (lines []linkedLine) {
	maySee := func(name repo.Name) bool { return v.Role(name) != provider.None }
	for _, line := range linked.Describe(s.app, s.Record, maySee) {
		shown := linkedLine{Line: line}
		if line.PR.Number != 0 {
			shown.Pull = v.pullURL(line.PR.Repository, line.PR.Number)
		}
		for _, name := range line.Apps {
			other, found := v.find(preview.Ref{App: name, Number: s.Record.Linked.NumberOf(name)}.Name())
			if found && maySee(other.repository) && !other.Record.Blank() && (other.Ref.Number == line.PR.Number || line.PR.Number == 0) {
				shown.Previews = append(shown.Previews, v.rowOf(other.Observed))
			}
		}
		lines = append(lines, shown)
	}
	return lines
}
