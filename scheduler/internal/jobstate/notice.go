package jobstate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is what a notification says.

// The parts of a result that a payload has. With these limits it fits however JSON escapes them, once its examples are left out.
const (
	maxNotifiedError  = 400
	maxErrorInText    = 160
	maxErrorInExample = 100
	maxExamples       = 3
)

// notice is a notification's payload. It is a format that users rely on.
type notice struct {
	Event string `json:"event"`
	Role  string `json:"role"`
	// Task is empty unless the notice is for that task's stored jobs.
	Task string `json:"task,omitempty"`
	// These are of the latest run that it tells of. One that is stuck has no Outcome, and Error says why it is.
	Job     string          `json:"job"`
	Tick    time.Time       `json:"tick"`
	ID      string          `json:"id"`
	Outcome jobtype.Outcome `json:"outcome"`
	Error   string          `json:"error"`
	// Count is of the runs that it stands for or, for Recoveries, of the failures before them.
	Count      int `json:"count"`
	Recoveries int `json:"recoveries,omitempty"`
	// Examples has a run of each of the first few jobs, in a notice that jobs share.
	Examples []example `json:"examples,omitempty"`
	Text     string    `json:"text"`
}

type example struct {
	Job   string `json:"job"`
	ID    string `json:"id"`
	Error string `json:"error,omitempty"`
}

func eventOf(kind string) string { return strings.TrimSuffix(strings.TrimPrefix(kind, "on-"), ".") }

func (n *notice) is(kind string) bool { return n.Event == eventOf(kind) }

// noticeIn reads a notification's payload.
func noticeIn(payload string) (n notice) {
	_ = json.Unmarshal([]byte(payload), &n) // only a leader writes it; a damaged one counts for nothing
	return n
}

// asExample returns the notice of one job as one that jobs can share.
func (n notice) asExample() notice {
	if len(n.Examples) == 0 {
		n.Examples = []example{{Job: n.Job, ID: n.ID, Error: firstLine(n.Error, maxErrorInExample)}}
	}
	return n
}

// after returns a notice that stands for n and an older one.
func (n notice) after(older notice) notice {
	n.Count += older.Count
	n.Recoveries += older.Recoveries
	examples := slices.Clip(older.Examples)
	for _, e := range n.Examples {
		isOfSameJob := func(other example) bool { return other.Job == e.Job }
		if len(examples) < maxExamples && !slices.ContainsFunc(examples, isOfSameJob) {
			examples = append(examples, e)
		}
	}
	n.Examples = examples
	return n
}

// payload leaves out as many examples as it must.
func (n notice) payload() string {
	for {
		n.Text = n.text()
		var data bytes.Buffer
		encoder := json.NewEncoder(&data)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(n) // a tick that JSON cannot hold is in no ledger
		payload := strings.TrimSpace(data.String())
		if len(payload) <= jobtype.MaxPayload || len(n.Examples) == 0 {
			return payload
		}
		n.Examples = n.Examples[:len(n.Examples)-1]
	}
}

// chatMarkup keeps an error's text from becoming a link or a mention in a chat.
var chatMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

var verbs = map[jobtype.Outcome]string{
	jobtype.Succeeded: "succeeded", jobtype.Failed: "failed", jobtype.TimedOut: "timed out", jobtype.Interrupted: "was interrupted",
	jobtype.Skipped: "was skipped", "": "is stuck in its run",
}

func (n *notice) text() string {
	latest := fmt.Sprintf("job %s %s for %s", n.Job, verbs[n.Outcome], n.Tick.UTC().Format(time.RFC3339))
	var text string
	switch {
	case n.isOfSeveralJobs():
		text = fmt.Sprintf("%s. The latest: %s", n.summary(), latest)
	case n.is(names.OnRecovery):
		text = fmt.Sprintf("%s, after %s", latest, plural(n.Count, "failure"))
	case n.Count > 1:
		text = fmt.Sprintf("%s (%d runs since the last notification)", latest, n.Count)
	default:
		text = latest
	}
	if why := firstLine(n.Error, maxErrorInText); why != "" {
		text += ": " + chatMarkup.Replace(why)
	}
	return n.Role + ": " + text
}

// isOfSeveralJobs also holds if a payload had no room for the examples of a task's jobs.
func (n *notice) isOfSeveralJobs() bool {
	isOfOtherJob := func(e example) bool { return e.Job != n.Job }
	return slices.ContainsFunc(n.Examples, isOfOtherJob) || n.Task != "" && n.Examples == nil && max(n.Count, n.Recoveries) > 1
}

// summary says what has become of several jobs.
func (n *notice) summary() string {
	whose := "several jobs"
	if n.Task != "" {
		whose = "task " + n.Task
	}
	var text string
	switch {
	case n.is(names.OnRecovery):
		text = fmt.Sprintf("%s of %s succeeded after %s", plural(n.Recoveries, "run"), whose, plural(n.Count, "failure"))
	case n.is(names.OnSuccess):
		text = fmt.Sprintf("%s of %s succeeded", plural(n.Count, "run"), whose)
	case n.is(names.OnStuck):
		text = fmt.Sprintf("%s of %s became stuck", plural(n.Count, "run"), whose)
	default:
		text = fmt.Sprintf("%s of %s failed", plural(n.Count, "run"), whose)
	}
	var jobs []string
	for _, e := range n.Examples {
		jobs = append(jobs, e.Job)
	}
	if len(jobs) > 0 {
		text += ", such as " + strings.Join(jobs, ", ")
	}
	return text
}

func firstLine(text string, limit int) string {
	line, _, _ := strings.Cut(text, "\n")
	return Clip(line, limit)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
