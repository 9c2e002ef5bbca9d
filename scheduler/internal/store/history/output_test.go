package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

func failureAt(job string, second int, text string) storedOutput {
	at := time.Unix(int64(second), 0).UTC()
	return jsonext.NewVerbatim(Output{ID: jobstate.RunID(job, at, ""), Outcome: jobtype.Failed, Ended: at, Text: text})
}

func TestBusyJobDoesNotPushOutTheOutputOfOthers(t *testing.T) {
	const room = 64 << 10
	text := strings.Repeat("<\x1b", 8<<10-2) + "end" // JSON takes six bytes for each of these
	var n News
	for i := range 5 {
		n.outputs = append(n.outputs, failureAt(fmt.Sprint("nightly-", i), i, text))
	}
	nightly := n.outputs
	for i := range 50 {
		n.outputs = append(n.outputs, failureAt("busy", 100+i, text))
	}
	h := new(Stored).merged(n, room)
	if size := sizeOf(h.Outputs); size > room/outputShare {
		t.Errorf("the outputs take %d bytes of %d", size, room)
	}
	for _, o := range nightly {
		if kept := h.FindOutput(o.Value.ID).Output; kept == nil || !kept.Truncated || !strings.HasSuffix(kept.Text, "end") {
			t.Errorf("%s has lost its end: %+v", o.Value.ID, kept)
		}
	}
}

func TestOutputThatIsWrittenTwiceIsKeptOnce(t *testing.T) {
	n := News{outputs: []storedOutput{failureAt("job", 1, "text")}}
	if h := new(Stored).merged(n, 1<<20).merged(n, 1<<20); len(h.Outputs) != 1 {
		t.Errorf("the history has %d outputs", len(h.Outputs))
	}
}

func TestUnwrittenOutputIsBounded(t *testing.T) {
	const room = 32 << 10
	var q outputQueue
	for i := range 1000 {
		q.add([]storedOutput{failureAt(fmt.Sprint("job-", i), i, strings.Repeat("x", 4<<10))}, room)
	}
	if size := sizeOf(q.take()); size == 0 || size > unwrittenOutputFactor*room {
		t.Errorf("%d bytes wait", size)
	}
}
