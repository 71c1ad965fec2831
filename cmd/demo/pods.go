package main

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/prpod/prpod/pkg/kube"
	"github.com/prpod/prpod/test/fakekubelet"
)

// crashLine is the last that the commits of the branch that crashes print.
const crashLine = "FATAL cannot open the cache: REDIS_URL is not set"

func podStatus(pod *corev1.Pod) *corev1.PodStatus {
	if pod.Namespace == namespace && pod.Spec.Containers[0].Env[1].Value == crashes {
		return fakekubelet.Crashing(pod)
	}
	time.Sleep(300 * time.Millisecond) // a real one takes a moment too
	if pod.Labels[batchv1.JobNameLabel] != "" {
		return fakekubelet.Succeeded()
	}
	return fakekubelet.Ready()
}

func podPage(pod *corev1.Pod) http.Handler {
	container := pod.Spec.Containers[0]
	title, line := container.Name, fmt.Sprintf("The image <code>%s</code>, in the namespace %s", container.Image, pod.Namespace)
	if pod.Namespace == namespace {
		title, line = container.Env[0].Value, fmt.Sprintf("PR %s at commit <code>%s</code>", pod.Labels[kube.LabelPR], pod.Labels[kube.LabelSHA])
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprintf(w, `<!doctype html><title>%[1]s</title><body style="font: 1.1rem system-ui; margin: 4rem">`+
			`<h1>%[1]s</h1><p>%[2]s</p><p>A stand-in answers for the Pod <code>%[3]s</code>.</p>`, html.EscapeString(title), line, pod.Name)
	})
}

func podLog(_ context.Context, w io.Writer, pod *corev1.Pod, run fakekubelet.Run) {
	say := func(line string) { fmt.Fprintln(w, pod.CreationTimestamp.Format(time.TimeOnly), line) }
	say("INFO  a stand-in prints this for " + pod.Spec.Containers[0].Image)
	say("INFO  read the settings")
	switch {
	case run.Exit == nil:
		say("INFO  listening")
	case run.Exit.ExitCode == 0:
		say("INFO  done")
	default:
		say("INFO  connected to the database")
		say(crashLine)
	}
}
