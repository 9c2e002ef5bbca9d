package kubejob

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

// This file says where an attempt's Job is, and whose a Job is. Places and names are a stored format.

// place is the target or the place in a claim.
type place struct {
	namespace string
	// renamed says that the Job has its second name, since another's Job had the first.
	renamed bool
}

const renamedSuffix = "/renamed"

func parsePlace(text string) place {
	namespace, renamed := strings.CutSuffix(text, renamedSuffix)
	return place{namespace: namespace, renamed: renamed}
}

func (p place) String() string {
	if p.renamed {
		return p.namespace + renamedSuffix
	}
	return p.namespace
}

// maxNameStem leaves room, within a host name's 63 characters, for the hash, the attempt and a pod's index.
const maxNameStem = 32

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// nameOf returns the name of an attempt's Job.
func nameOf(a *remote.Attempt, at place) string {
	stem := notInName.ReplaceAllString(strings.ToLower(a.Job), "-")
	stem = strings.Trim(stem[:min(len(stem), maxNameStem)], "-")
	run := a.Term.Role + "/" + a.RunID
	if at.renamed {
		run += "/" + a.Term.Origin() + "/" + claimOf(a)
	}
	sum := sha256.Sum256([]byte(run))
	name := fmt.Sprintf("%s-%x", stem, sum[:8])
	if a.Number > 1 {
		name += "-" + strconv.Itoa(a.Number)
	}
	return name
}

// claimOf returns the value of claimAnnotation.
func claimOf(a *remote.Attempt) string { return a.ClaimedAt.UTC().Format(time.RFC3339Nano) }

// owns reports whether a Job with the follower's name was made for its claim.
func (f *follower) owns(job *batchv1.Job) bool {
	if f.job != nil {
		return job.UID == f.job.UID
	}
	claim, marked := job.Annotations[claimAnnotation]
	if !marked {
		return f.attempt.Adopted
	}
	// A damaged ledger may have lost its origin, and kept the claim's note that the Job exists.
	isNoted := f.attempt.Place != ""
	return (isNoted || f.site.isOurs(job)) && claim == claimOf(f.attempt)
}

// mayTakeOver reports whether a Job of another claim is this service's, and still at work on the same
// run ID. The ledger has then lost that claim, as in a restore, and a second Job would run beside the first.
func (f *follower) mayTakeOver(job *batchv1.Job) bool {
	return job.Annotations[originAnnotation] == f.attempt.Term.Origin() && !isEnding(job) && !isStopped(job) && job.DeletionTimestamp == nil
}
