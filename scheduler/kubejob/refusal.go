package kubejob

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// refusalPatience is how long a Job or its pod may be refused. A quota can refuse
// one for a moment, while that of the run before still counts.
const refusalPatience = 5 * time.Second

// podRefusals follows the refusals of the pod that a Job is waiting for. The Job controller tells
// of each in an Event, and waits ever longer with its next try. So a refusal is known to hold
// only at the moment when it is repeated.
type podRefusals struct {
	// since is when the first of them was seen, and version is that of the last one's Event.
	since   time.Time
	version string
}

// observe takes a [view]'s failedCreate. It returns the words of a refusal that has lasted and still holds, or "".
func (r *podRefusals) observe(failedCreate *corev1.Event, now time.Time) string {
	if failedCreate == nil || !tellsOfRefusal(failedCreate.Message) {
		*r = podRefusals{}
		return ""
	}
	isRepeated := failedCreate.ResourceVersion != r.version
	r.version = failedCreate.ResourceVersion
	if r.since.IsZero() {
		r.since = now
	}
	if isRepeated && now.Sub(r.since) >= refusalPatience {
		return failedCreate.Message
	}
	return ""
}

// tellsOfRefusal tells the no of a quota or a policy from a fault, such as a webhook that is down.
func tellsOfRefusal(message string) bool {
	has := func(words string) bool { return strings.Contains(message, words) }
	return slices.ContainsFunc([]string{"forbidden", "denied", "is invalid"}, has) && !has("failed calling webhook")
}
