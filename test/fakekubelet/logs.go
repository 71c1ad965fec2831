package fakekubelet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Run is one run of a container.
type Run struct {
	Container string
	// Exit is nil while it runs.
	Exit *corev1.ContainerStateTerminated
}

// runOf chooses as the kubelet's validateContainerLogStatus does. So a container that waits for its restart
// has the log of its last run, with or without previous.
func runOf(pod *corev1.Pod, container string, previous bool) (Run, error) {
	statuses := slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
	at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container })
	if at < 0 {
		return Run{}, fmt.Errorf("container %q in pod %q is not available", container, pod.Name)
	}
	switch state, last := statuses[at].State, statuses[at].LastTerminationState.Terminated; {
	case previous && last == nil:
		return Run{}, fmt.Errorf("previous terminated container %q in pod %q not found", container, pod.Name)
	case !previous && (state.Running != nil || state.Terminated != nil):
		return Run{Container: container, Exit: state.Terminated}, nil
	case last != nil:
		return Run{Container: container, Exit: last}, nil
	}
	return Run{}, fmt.Errorf("container %q in pod %q is waiting to start", container, pod.Name)
}

// serveLog takes the tail from what a run has printed so far. A log that is followed is asked for once more,
// and what that prints beyond the first time is passed on as it comes.
func (k *Kubelet) serveLog(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	pod, err := k.Core.Pods(r.PathValue("namespace")).Get(r.Context(), r.PathValue("pod"), metav1.GetOptions{})
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	run, err := runOf(pod, r.PathValue("container"), query.Get("previous") == "true")
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ended, end := context.WithCancel(r.Context())
	end()
	var printed bytes.Buffer
	k.Log(ended, stamped(&printed, query, pod), pod, run)
	lines := slices.Collect(bytes.Lines(printed.Bytes()))
	if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		lines = lines[max(0, len(lines)-tail):]
	}
	out := &follower{w: w}
	_, _ = out.Write(bytes.Join(lines, nil))
	if query.Get("follow") == "true" && run.Exit == nil {
		out.skip = printed.Len()
		k.Log(r.Context(), stamped(out, query, pod), pod, run)
		<-r.Context().Done()
	}
}

// stamped starts each line with a time if the query asks for that. All of a Pod's lines are from the second in
// which it was made, so no sinceTime that a client has from them leaves any out.
func stamped(w io.Writer, query url.Values, pod *corev1.Pod) io.Writer {
	if query.Get("timestamps") != "true" {
		return w
	}
	return &stamper{w: w, at: pod.CreationTimestamp.UTC()}
}

// stamper takes whole lines.
type stamper struct {
	w  io.Writer
	at time.Time
}

func (s *stamper) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		s.at = s.at.Add(time.Nanosecond)
		if _, err := fmt.Fprintf(s.w, "%s %s", s.at.Format("2006-01-02T15:04:05.000000000Z07:00"), line); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// follower sends each write at once, after it has dropped some bytes.
type follower struct {
	w    http.ResponseWriter
	skip int
}

func (f *follower) Write(p []byte) (int, error) {
	dropped := min(f.skip, len(p))
	f.skip -= dropped
	if _, err := f.w.Write(p[dropped:]); err != nil {
		return 0, err
	}
	return len(p), http.NewResponseController(f.w).Flush()
}
