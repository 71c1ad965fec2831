package inspect

import (
	"bufio"
	"context"
	"io"
	"iter"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/report/text"
)

// PieceSize is the most of one line that is held in memory.
const PieceSize = 64 << 10

// LogOptions say which part of a container's log is wanted.
type LogOptions struct {
	// Previous asks for the run before the last restart.
	Previous bool
	Follow   bool
	// Tail is how many of the last lines to start with, or zero for all that the node has kept.
	Tail int64
	// Timestamps starts each line with its time and a space. Since leaves out the seconds before it.
	Timestamps bool
	Since      time.Time
}

// Log opens the log of one of the parts' containers.
func (c *Client) Log(ctx context.Context, parts *Parts, container Container, o LogOptions) (log io.ReadCloser, err error) {
	options := corev1.PodLogOptions{Container: container.Name, Previous: o.Previous, Follow: o.Follow && !o.Previous, Timestamps: o.Timestamps}
	if !o.Since.IsZero() {
		options.SinceTime = &metav1.Time{Time: o.Since}
	}
	if o.Tail > 0 {
		options.TailLines = &o.Tail
	}
	err = c.withRight(ctx, parts, func() error {
		log, err = c.core.Log(ctx, parts.namespace(), container.Pod, options)
		return err
	})
	return log, err
}

// Piece is a line of a log, or a part of a line that is longer than [PieceSize].
type Piece struct {
	// Text has no line break, no colour codes, and nothing else that a terminal would act on.
	Text string
	// Starts and Ends are both true for a whole line.
	Starts, Ends bool
}

// Pieces reads a log to its end. An error comes last.
func Pieces(log io.Reader) iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		scanner := bufio.NewScanner(log)
		scanner.Buffer(nil, PieceSize)
		piece := Piece{Ends: true}
		scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			advance, token, err := bufio.ScanLines(data, atEOF)
			ends := token != nil
			if !ends && len(data) == PieceSize {
				advance = lastRuneStart(data)
				token = data[:advance]
			}
			if token != nil {
				piece = Piece{Starts: piece.Ends, Ends: ends}
			}
			return advance, token, err
		})
		for scanner.Scan() {
			piece.Text = clean(scanner.Bytes())
			if !yield(piece, nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(Piece{}, err)
		}
	}
}

// lastRuneStart is where to cut so that no character is split.
func lastRuneStart(data []byte) int {
	at := len(data) - 1
	for at > len(data)-utf8.UTFMax && !utf8.RuneStart(data[at]) {
		at--
	}
	return at
}

// escapes matches a terminal's escape sequences: one with parameters, such as a colour, one with text, such as a
// link, and any other. The libraries for this build tables of character widths whenever a program starts.
var escapes = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(?:\a|\x1b\\)|[ -/]*[0-~])`)

// clean keeps tabs, since stack traces are laid out with them.
func clean(line []byte) string {
	columns := strings.Split(string(escapes.ReplaceAll(line, nil)), "\t")
	for i, column := range columns {
		columns[i] = text.Line(column)
	}
	return strings.Join(columns, "\t")
}
