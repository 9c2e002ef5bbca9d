package history

import (
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

func FuzzHistory(f *testing.F) {
	f.Add(`{"format":1,"terms":[{"term":1,"new":1}],"results":[{"job":"a","tick":"2030-01-01T00:00:00Z","new":2},null]}`)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Decode(backend.Snapshot[[]byte]{Value: []byte(text), Version: "1"})
		if err != nil {
			return
		}
		n := News{others: []jobstate.Result{{Result: jobtype.Result{Job: "job", Tick: time.Unix(0, 0), Attempt: 1, Final: true}}}}
		once := c.merged(n, 512<<10)
		if twice := once.merged(n, 512<<10); len(twice.Results) != len(once.Results) {
			t.Errorf("merging again made %d results of %d", len(twice.Results), len(once.Results))
		}
	})
}
