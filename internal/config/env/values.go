package env

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/prpod/prpod/internal/config"
)

// Secret is a value that may come from a file, and that prints as a placeholder.
type Secret string

func (Secret) String() string { return "(secret)" }

// MarshalText returns the placeholder, which keeps the value out of JSON logs too.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s *Secret) load(name string, clean func(string) string) error {
	if file := os.Getenv(name + "_FILE"); file != "" {
		if *s != "" {
			return fmt.Errorf("both %s and %s_FILE are set: keep one", name, name)
		}
		data, err := os.ReadFile(file) //nolint:gosec // the operator names it
		if pathErr, ok := errors.AsType[*os.PathError](err); ok {
			// The message leaves out the file's name, in case the variable holds the secret itself.
			return fmt.Errorf("the file that %s_FILE names cannot be read (%w): give the path of a file that holds the value", name, pathErr.Err)
		}
		*s = Secret(data)
		if clean(string(config.ToUTF8(data))) == "" {
			return fmt.Errorf("the file that %s_FILE names is empty: put the value in it", name)
		}
	}
	*s = Secret(clean(string(config.ToUTF8([]byte(*s)))))
	return nil
}

func trimLineBreaks(text string) string { return strings.TrimRight(text, "\r\n") }

// restoreLines fixes a key that was pasted as one line, with \n for its line breaks.
func restoreLines(text string) string {
	return strings.TrimSpace(strings.NewReplacer(`\n`, "\n", "\r\n", "\n").Replace(text))
}

// Interval is a positive duration, or zero when unset.
type Interval time.Duration

// Decode implements envconfig.Decoder.
func (i *Interval) Decode(text string) error {
	d, err := time.ParseDuration(text)
	if text != "" && (err != nil || d <= 0) {
		return errors.New("write a duration with its unit, such as 30s or 5m")
	}
	*i = Interval(d)
	return nil
}

// Count is a number of copies, or zero when unset.
type Count int

// Decode implements envconfig.Decoder.
func (c *Count) Decode(text string) error {
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < 1 || n > 5) {
		return errors.New("write a number from 1 to 5")
	}
	*c = Count(n)
	return nil
}
