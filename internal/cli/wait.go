package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/prpod/prpod/internal/cli/program"
	"github.com/prpod/prpod/internal/cli/remote"
	"github.com/prpod/prpod/internal/cli/wait"
	"github.com/prpod/prpod/internal/report/text"
)

var commitOrPrefix = regexp.MustCompile(`^[0-9a-f]{7,40}$`)

type waitFlags struct {
	sha, tokenFile string
	timeout        time.Duration
	format         program.Format
}

func (g *globals) waitCommand() *cobra.Command {
	var flags waitFlags
	cmd := &cobra.Command{
		Use: "wait URL", Short: "Wait until a commit is ready at a preview's link", Args: cobra.ExactArgs(1),
		Long: "Wait until a commit is ready at a preview's link, which need not exist yet. It needs no kubeconfig.\n\n" +
			"The exit code is 0 when the commit is ready, 2 when it has failed or its preview has ended, and 1 otherwise.\n" +
			"Behind a login it sends PRPOD_TOKEN. In GitHub Actions it uses the job's OIDC token, and sets\nthe step's output \"token\" to one for this preview alone.",
		Example: "  prpod wait https://web-pr-12.preview.example.com --sha \"$(git rev-parse HEAD)\"",
		RunE: func(cmd *cobra.Command, args []string) error {
			link, err := wait.NewLink(remote.LinkClient(), args[0])
			if err != nil {
				return err
			}
			link.Token, link.Job = string(g.settings.Token), wait.CurrentJob()
			return flags.run(cmd, link)
		},
	}
	cmd.Flags().StringVar(&flags.sha, "sha", "", "the commit (default: in Actions the PR's head, and else the newest that prpod knows)")
	cmd.Flags().DurationVar(&flags.timeout, "timeout", 10*time.Minute, "how long to wait")
	cmd.Flags().StringVar(&flags.tokenFile, "token-file", "", "write a short-lived token for this one preview to a file")
	flags.format.AddFlag(cmd)
	return cmd
}

func (f *waitFlags) run(cmd *cobra.Command, link *wait.Link) error {
	sha, err := f.commit(cmd, link.Job)
	switch {
	case err != nil:
		return err
	case f.timeout <= 0:
		return fmt.Errorf("--timeout is %s: give a time to wait, such as 10m", f.timeout)
	case strings.ContainsFunc(link.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("PRPOD_TOKEN holds a space or another character that no token has: paste the token alone")
	}
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), f.timeout, fmt.Errorf("not ready after %s", f.timeout))
	defer cancel()
	result := wait.For(ctx, link, sha, func(message string) { fmt.Fprintln(cmd.ErrOrStderr(), "Waiting:", text.Line(message)) })
	if result.Outcome == wait.Ready {
		if err := f.handOutToken(cmd, link); err != nil {
			result.Outcome, result.Message = wait.Unknown, fmt.Sprintf("%s, but there is no token for it: %v", result.Message, err)
		}
	}
	return f.report(cmd, result)
}

// commit refuses an empty --sha, since a variable that is not set would let any commit pass.
func (f *waitFlags) commit(cmd *cobra.Command, job *wait.Job) (string, error) {
	sha := strings.ToLower(strings.TrimSpace(f.sha))
	switch given := cmd.Flags().Changed("sha"); {
	case given && !commitOrPrefix.MatchString(sha):
		return "", fmt.Errorf("--sha is %.60q: give the PR's head commit, with 7 to 40 hexadecimal digits", f.sha)
	case !given && job != nil:
		return job.HeadCommit()
	}
	return sha, nil
}

func (f *waitFlags) handOutToken(cmd *cobra.Command, link *wait.Link) error {
	if f.tokenFile == "" && link.Job == nil {
		return nil
	}
	token, err := link.PreviewToken(cmd.Context())
	if err == nil && link.Job != nil {
		err = link.Job.SetTokenOutput(cmd.ErrOrStderr(), token)
	}
	if err == nil && f.tokenFile != "" {
		err = os.WriteFile(f.tokenFile, []byte(token), 0o600)
	}
	return err
}

func (f *waitFlags) report(cmd *cobra.Command, result wait.Result) error {
	switch {
	case f.format.JSON():
		if err := program.WriteJSON(cmd.OutOrStdout(), result); err != nil {
			return err
		}
	case result.Outcome == wait.Ready:
		fmt.Fprintln(cmd.OutOrStdout(), text.Line(result.Message))
	default:
		fmt.Fprintln(cmd.ErrOrStderr(), "Error:", text.Line(result.Message))
	}
	if result.Outcome == wait.Unknown {
		return program.Exit(1)
	}
	return exitIfFound(result.Outcome == wait.Failed)
}
