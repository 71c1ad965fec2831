package baseline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psa "k8s.io/pod-security-admission/api"

	"github.com/prpod/prpod/internal/cluster"
)

// ErrNothingToDo means that a change does not apply to a namespace. It is not a failure when a
// command runs on all namespaces.
var ErrNothingToDo = errors.New("nothing was changed")

// Raise edits a namespace so that it enforces a mode, and warns about the next stricter level.
func Raise(namespace *corev1.Namespace, to Mode) error {
	exception, err := exceptionOf(namespace)
	if err != nil {
		return err
	}
	if now := modeOf(namespace, "enforce").Level; rank(to.Level) < rank(now) {
		return fmt.Errorf("%w: %s enforces %s, which is above %s; `prpod baseline except` lowers it for a time", ErrNothingToDo, namespace.Name, now, to.Level)
	}
	floor := modeOf(namespace, "enforce")
	if exception != nil && exception.ReturnTo.Version != "" {
		floor.Version = exception.ReturnTo.Version
	}
	pinned, err := psa.ParseVersion(floor.Version)
	if asked, _ := psa.ParseVersion(to.Version); err == nil && !pinned.Latest() && asked.Older(pinned) {
		return fmt.Errorf("%w: %s is pinned to %s, and %s has fewer rules; use that or a later one", ErrNothingToDo, namespace.Name, pinned, asked)
	}
	setMode(namespace, "enforce", to)
	if warn := next(to.Level); rank(warn) >= rank(modeOf(namespace, "warn").Level) {
		setMode(namespace, "warn", Mode{Level: warn, Version: to.Version})
	}
	if exception != nil && rank(to.Level) >= rank(exception.ReturnTo.Level) {
		delete(namespace.Annotations, annotationException)
	}
	return nil
}

// CheckReason returns an error if an exception's reason is empty.
func CheckReason(reason string) error {
	if strings.TrimSpace(reason) == "" {
		return errors.New(`an exception needs a reason: add --reason, such as --reason "the profiler needs SYS_PTRACE"`)
	}
	return nil
}

// Except edits a namespace so that it enforces a lower level for a time. A second exception
// still returns to the level from before the first.
func Except(namespace *corev1.Namespace, level psa.Level, reason string, until time.Time) error {
	earlier, err := exceptionOf(namespace)
	if err != nil {
		return err
	}
	now := modeOf(namespace, "enforce")
	exception := Exception{Version: exceptionVersion, Reason: reason, Until: until, ReturnTo: now}
	if earlier != nil && rank(earlier.ReturnTo.Level) > rank(now.Level) {
		exception.ReturnTo = earlier.ReturnTo
	}
	if rank(level) >= rank(exception.ReturnTo.Level) || rank(level) > rank(now.Level) {
		return fmt.Errorf("%w: %s is not below what %s enforces, which is %s; `prpod baseline raise` goes up", ErrNothingToDo, level, namespace.Name, now)
	}
	data, err := json.Marshal(exception)
	metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, annotationException, string(data))
	setMode(namespace, "enforce", Mode{Level: level, Version: now.Version})
	return err
}

// Restore edits a namespace to end an exception whose date has passed. It never lowers a level that
// someone has raised by hand in the meantime.
func Restore(namespace *corev1.Namespace, now time.Time) error {
	switch exception, err := exceptionOf(namespace); {
	case err != nil:
		return err
	case exception == nil || now.Before(exception.Until):
		return ErrNothingToDo
	case rank(exception.ReturnTo.Level) > rank(modeOf(namespace, "enforce").Level):
		setMode(namespace, "enforce", exception.ReturnTo)
	}
	delete(namespace.Annotations, annotationException)
	return nil
}

// Save writes an edited namespace, unless someone else has changed it since it was read. The
// warnings name the Pods that keep running but could not be created again.
func Save(ctx context.Context, core *cluster.Core, namespace *corev1.Namespace) (warnings cluster.Warnings, _ error) {
	_, err := core.Namespaces().Update(warnings.Collect(ctx), namespace, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) {
		return nil, fmt.Errorf("%s was changed by someone else meanwhile: run the command again", namespace.Name)
	}
	return warnings, cluster.ExplainToPerson(err)
}
