package wait

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/kelseyhightower/envconfig"
)

// Job is the GitHub Actions job that the command runs in.
type Job struct {
	Actions    string `envconfig:"GITHUB_ACTIONS"`
	EventPath  string `envconfig:"GITHUB_EVENT_PATH"`
	OutputPath string `envconfig:"GITHUB_OUTPUT"`
	// These two are set only if the job has the permission id-token: write.
	RequestURL   string `envconfig:"ACTIONS_ID_TOKEN_REQUEST_URL"`
	RequestToken string `envconfig:"ACTIONS_ID_TOKEN_REQUEST_TOKEN"`
}

// CurrentJob returns nil outside Actions.
func CurrentJob() *Job {
	var job Job
	_ = envconfig.Process("", &job) // text always parses
	if job.Actions != "true" && !job.CanIdentify() {
		return nil
	}
	return &job
}

// CanIdentify reports whether the job may ask for an OIDC token.
func (j *Job) CanIdentify() bool { return j.RequestURL != "" && j.RequestToken != "" }

// HeadCommit returns the head of the PR that the job runs for. GITHUB_SHA would not do: it is a merge
// commit, which no preview ever runs.
func (j *Job) HeadCommit() (string, error) {
	var event struct {
		PullRequest struct {
			Head struct {
				SHA string `json:"sha"`
			} `json:"head"`
		} `json:"pull_request"`
	}
	data, err := os.ReadFile(j.EventPath)
	if err == nil {
		err = json.Unmarshal(data, &event)
	}
	if err != nil {
		return "", fmt.Errorf("the job's event cannot be read (%w): name the commit with --sha", err)
	}
	if event.PullRequest.Head.SHA == "" {
		return "", errors.New("this job's event is not a pull request's, so it is not known which commit to wait for: name it with --sha")
	}
	return event.PullRequest.Head.SHA, nil
}

// IDToken asks the runner for an OIDC token that only this audience accepts.
func (j *Job) IDToken(ctx context.Context, audience string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, j.RequestURL+"&audience="+url.QueryEscape(audience), nil)
	if err != nil {
		return "", &refusal{text: "ACTIONS_ID_TOKEN_REQUEST_URL is not a web address: leave it as the runner sets it"}
	}
	request.Header.Set("Authorization", "Bearer "+j.RequestToken)
	response, err := http.DefaultClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return "", fmt.Errorf("asking Actions for the job's OIDC token: %w", failure.Err)
	}
	defer response.Body.Close()
	var answer struct {
		Value string `json:"value"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&answer) != nil || answer.Value == "" {
		return "", fmt.Errorf("asking Actions for the job's OIDC token: it answers %d, with no token", response.StatusCode)
	}
	return answer.Value, nil
}

// SetTokenOutput makes a token the step's output "token". It first tells the runner, through the
// step's log, to hide the token wherever it shows.
func (j *Job) SetTokenOutput(log io.Writer, token string) error {
	if j.OutputPath == "" || token == "" {
		return nil
	}
	fmt.Fprintf(log, "::add-mask::%s\n", token)
	file, err := os.OpenFile(j.OutputPath, os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "token=%s\n", token)
	return errors.Join(err, file.Close())
}
