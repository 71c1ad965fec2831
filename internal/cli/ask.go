package cli

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// ask reads one line from the terminal. ok is false at Ctrl-C, and at the end of the input.
func ask(cmd *cobra.Command, question string) (answer string, ok bool) {
	fmt.Fprint(cmd.OutOrStdout(), question, " ")
	answered := make(chan string, 1)
	go func() {
		defer close(answered)
		if line, err := bufio.NewReader(os.Stdin).ReadString('\n'); err == nil {
			answered <- strings.TrimSpace(line)
		}
	}()
	select {
	case answer, ok = <-answered:
	case <-cmd.Context().Done():
	}
	return answer, ok
}

// confirm returns an error unless the answer is yes. done is what has then not been done, such as "removed".
func confirm(cmd *cobra.Command, question, done string) error {
	if !isTerminal(os.Stdin) {
		return fmt.Errorf("nothing was %s, since there is no terminal to ask on: add --yes", done)
	}
	if answer, _ := ask(cmd, question+" [y/N]"); !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return fmt.Errorf("nothing was %s", done)
	}
	return nil
}
