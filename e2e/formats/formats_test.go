//go:build linux

// Package formats_test checks that records which any release has stored still open
// whole, on the real backends, before and after a leader has migrated them. Each
// directory of testdata was written by real daemons, and is never edited once it is
// released. When a stored format changes, add one, named for the ledger's format,
// with a suffix if that has stayed the same:
//
//	go test -count=1 ./formats -write v3
package formats_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler"
)

var newFixture = flag.String("write", "", "first write a new set of fixtures to testdata/`NAME`")

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // the tests mostly wait; the command line overrides this
	code := cluster.Run(m)
	daemon.RemoveBinaries()
	os.Exit(code)
}

// readingFile has a fixture's reading by the release that wrote it.
const readingFile = "reading.json"

type reading struct {
	Lock    backend.Lock      `json:"lock"`
	Place   string            `json:"place"`
	Status  scheduler.Status  `json:"status"`
	History scheduler.History `json:"history"`
}

// read reads all three records, as of the lock's last renewal.
func read(t *testing.T, s store) reading {
	t.Helper()
	lock, err := backend.Unwrap(s.Backend).Lock.Load(t.Context())
	must(t, err)
	r := reading{Lock: lock.Value, Place: lock.Value.Place}
	r.Lock.Acquired, r.Lock.Renewed = r.Lock.Acquired.UTC(), r.Lock.Renewed.UTC()
	store := *backend.Unwrap(s.Backend)
	store.Clock = func() time.Time { return r.Lock.Renewed }
	ctx, control := t.Context(), scheduler.NewControl(backend.Wrap(&store))
	r.Status, err = control.Status(ctx)
	must(t, err)
	r.Status.Roles[0].Room = scheduler.Room{} // it is not stored, but follows from the entries and from this release's limits
	r.History, err = control.History(ctx)
	must(t, err)
	return r
}

func (r reading) job(t *testing.T, name string) scheduler.JobStatus {
	t.Helper()
	i := slices.IndexFunc(r.Status.Jobs, func(j scheduler.JobStatus) bool { return j.Name == name })
	if i < 0 {
		t.Fatalf("the ledger has no job %s", name)
	}
	return r.Status.Jobs[i]
}

func TestStoredRecordsOpenWhole(t *testing.T) {
	t.Parallel()
	for kind, open := range stores {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			if *newFixture != "" {
				write(t, open(t), filepath.Join("testdata", *newFixture, kind))
			}
			dirs, err := filepath.Glob(filepath.Join("testdata", "*", kind))
			must(t, err)
			if current := filepath.Join("testdata", fmt.Sprint("v", ledger.Format), kind); !slices.Contains(dirs, current) {
				t.Errorf("%s is missing: see the package's comment", current)
			}
			for _, dir := range dirs {
				name := filepath.Base(filepath.Dir(dir))
				t.Run(name, func(t *testing.T) {
					s := open(t)
					s.restore(dir)
					stored := read(t, s)
					wantAsWritten(t, stored, dir)
					wantRich(t, stored)
					hasFeatures := !slices.Contains(plainFixtures, name)
					wantTakeover(t, s, stored, hasFeatures)
					if hasFeatures {
						wantFeaturesKept(t, s)
					}
				})
			}
		})
	}
}

// wantAsWritten compares plain JSON, where a renamed field cannot go missing on both sides.
func wantAsWritten(t *testing.T, stored reading, dir string) {
	var want, got any
	readJSON(t, filepath.Join(dir, readingFile), &want)
	data, err := json.Marshal(stored)
	must(t, err)
	must(t, json.Unmarshal(data, &got))
	wantWithin(t, "", want, got)
}

// wantWithin lets got have fields that want lacks, since a later release may report more.
func wantWithin(t *testing.T, path string, want, got any) {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key, value := range want {
			wantWithin(t, path+"."+key, value, fields[key])
		}
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			t.Errorf("%s has %d items; want %d", path, len(items), len(want))
			return
		}
		for i := range want {
			wantWithin(t, fmt.Sprintf("%s[%d]", path, i), want[i], items[i])
		}
	default:
		if got != want {
			t.Errorf("%s is %v; want %v", path, got, want)
		}
	}
}

// wantRich checks for what write set up, so that a fixture cannot pass by being bare.
func wantRich(t *testing.T, r reading) {
	failure := r.job(t, "failing").Last
	for what, there := range map[string]bool{
		"a held lock":       r.Lock.Holder == writer && r.Lock.Term == 2 && r.Status.Roles[0].Leader == writer,
		"two terms":         len(r.History.Terms) == 2 && !r.History.Terms[1].End.IsZero(),
		"successes":         r.job(t, "often").Counts[scheduler.Succeeded] > 2,
		"a failure":         failure != nil && failure.Outcome == scheduler.Failed && failure.Attempt == 2 && failure.Error != "",
		"a timeout":         r.job(t, "slow").Counts[scheduler.TimedOut] == 1,
		"an interruption":   r.job(t, "endless").Counts[scheduler.Interrupted] == 1,
		"skips":             r.job(t, "endless").Skips["overlap"] > 0,
		"runs in flight":    len(r.job(t, "endless").Running) == 1 && len(r.job(t, "queued").Running) == 1,
		"a pause":           r.job(t, "paused").Paused,
		"a pending trigger": r.job(t, "manual").Waiting == 1,
		"a served trigger":  !r.job(t, "manual").LastSuccess.IsZero(),
		"a disabled job":    r.job(t, "off").Disabled,
		"an unknown job":    r.job(t, "retired").Unknown,
	} {
		if !there {
			t.Errorf("the records lack %s", what)
		}
	}
}

// wantTakeover has this release go on from the records. It depends on no tick,
// since the fixture may be of any age.
func wantTakeover(t *testing.T, s store, before reading, hasFeatures bool) {
	p := s.Daemon(t, "next", jobs+tasks)
	if term := p.Await(t, "leadership granted").Int("term"); term != 3 {
		t.Errorf("the next term is %d; want 3", term)
	}
	p.Await(t, "run succeeded", "manual")
	if hasFeatures {
		p.Await(t, "run succeeded", "steps")
	}
	p.Stop(t)
	after := read(t, s)

	if format := after.Status.Roles[0].LedgerFormat; format != ledger.Format {
		t.Errorf("the ledger has format %d", format)
	}
	for _, old := range before.Status.Jobs {
		if !old.Unknown { // an unknown job is kept for 30 days
			wantJobKept(t, old, after.job(t, old.Name))
		}
	}
	if terms := after.History.Terms; len(terms) != 3 || terms[2] != before.History.Terms[1] || terms[1].Identity != writer {
		t.Errorf("the terms went from %+v to %+v", before.History.Terms, terms)
	}
	cutOff := scheduler.Result{Job: "endless", Tick: before.job(t, "endless").Running[0].Tick, Term: 2, Identity: writer, Outcome: scheduler.Interrupted}
	// The writer's own results may have been in the ledger alone, where later ones replace them.
	kept := slices.DeleteFunc(before.History.Results, func(r scheduler.Result) bool { return r.Identity == writer })
	if len(kept) == 0 {
		t.Error("the history has no result of the first term")
	}
	for _, old := range append(kept, cutOff) {
		if !slices.ContainsFunc(after.History.Results, func(r scheduler.Result) bool {
			return r.Job == old.Job && r.Tick.Equal(old.Tick) && r.Term == old.Term && r.Identity == old.Identity && r.Outcome == old.Outcome
		}) {
			t.Errorf("the history lacks %+v", old)
		}
	}
}

// wantJobKept lets a job get on, but lose nothing.
func wantJobKept(t *testing.T, old, now scheduler.JobStatus) {
	t.Helper()
	isKept := now.Schedule == old.Schedule && now.Task == old.Task && now.Paused == old.Paused && now.Disabled == old.Disabled &&
		!now.Mark.Before(old.Mark) && !now.LastSuccess.Before(old.LastSuccess) && (old.Last == nil || now.Last != nil)
	for outcome, n := range old.Counts {
		isKept = isKept && now.Counts[outcome] >= n
	}
	for reason, n := range old.Skips {
		isKept = isKept && now.Skips[reason] >= n
	}
	if !isKept {
		t.Errorf("a job went from\n%+v to\n%+v", old, now)
	}
}
