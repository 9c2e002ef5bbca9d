//go:build linux

// Package rig runs daemons of one role as real processes, records what they and
// their commands do, and has package check judge the record.
//
//	r := rig.Start(t, rig.File(t, t.TempDir()), rig.Lease)
//	r.Leader().Kill()
//	r.Judge()
package rig

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/proxy"
	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/scheduler"
)

// Lease is short, yet a term survives on a busy machine.
const Lease = 4 * time.Second

// Rig is three replicas. Its methods, and theirs, fail the test, and are for its
// goroutine alone.
type Rig struct {
	Site
	Replicas []*Replica
	// IgnoreFurtherJobs hides all but the rig's own jobs from the checker, which would miss their runs in the journal.
	IgnoreFurtherJobs bool

	t       testing.TB
	lease   time.Duration
	journal string
	lives   []life
	events  []check.Event
}

// Replica is an identity, which one process after another has.
type Replica struct {
	// Process is the latest.
	*daemon.Process
	// Network lies between it and the site's server, if there is one.
	Network *proxy.Proxy

	rig      *Rig
	identity string
	command  daemon.Command
	life     string
}

// life is one process of a replica.
type life struct {
	name string
	*daemon.Process
}

// Start returns once all replicas are up and each job has started a run.
func Start(t testing.TB, site Site, lease time.Duration) *Rig {
	t.Helper()
	r := New(t, site, lease)
	for _, replica := range r.Replicas {
		replica.Start()
	}
	r.AwaitRuns(time.Now())
	r.NoteLedger()
	return r
}

// New is Start, but starts no process.
func New(t testing.TB, site Site, lease time.Duration) *Rig {
	t.Helper()
	r := &Rig{Site: site, t: t, lease: lease, journal: filepath.Join(t.TempDir(), "journal")}
	for _, identity := range []string{"a", "b", "c"} {
		replica := &Replica{rig: r, identity: identity}
		if site.Server != nil {
			replica.Network = proxy.Start(t, site.Server.Addr())
		}
		replica.Use(Release{})
		r.Replicas = append(r.Replicas, replica)
	}
	t.Cleanup(r.end)
	return r
}

func (r *Rig) end() {
	for _, l := range r.lives {
		l.Kill()
	}
	if r.t.Failed() {
		for _, l := range r.lives[max(0, len(r.lives)-4):] {
			r.t.Logf("the end of the log of %s:\n%s", l.name, l.Tail(20))
		}
	}
}

// Use says what the replica's processes run from now on.
func (p *Replica) Use(release Release) {
	addr := ""
	if p.Network != nil {
		addr = p.Network.Addr()
	}
	p.command = p.rig.command(p.rig.t, release, p.identity, addr, p.rig.lease, jobs)
}

// Start gives the replica a new process. The last one must have ended.
func (p *Replica) Start() {
	r := p.rig
	r.t.Helper()
	p.life = fmt.Sprint(p.command.Name, len(r.lives))
	p.command.Env = []string{"JOURNAL=" + r.journal, "PROCESS=" + p.life}
	var err error
	p.Process, err = p.command.Launch()
	must(r.t, err)
	r.lives = append(r.lives, life{p.life, p.Process})
	// Before that, SIGTERM would end it as it ends any program.
	daemon.Eventually(r.t, p.life+" to start", func() bool { p.wantAlive(); return len(p.Find(`"listening"`)) > 0 })
}

func (p *Replica) wantAlive() {
	p.rig.t.Helper()
	if p.Ended() {
		p.rig.t.Fatalf("%s ended by itself:\n%s", p.life, p.Tail(50))
	}
}

// Terminate sends SIGTERM, and waits for an orderly end.
func (p *Replica) Terminate() {
	p.rig.t.Helper()
	p.Stop(p.rig.t)
	p.note(check.Crashed, "ended after SIGTERM")
}

// Kill sends SIGKILL, and waits for the end.
func (p *Replica) Kill() {
	p.rig.t.Helper()
	p.wantAlive()
	p.note(check.Crashed, "SIGKILL")
	p.Signal(p.rig.t, syscall.SIGKILL)
	p.Wait(p.rig.t)
}

// Freeze stops the daemon, but not its commands.
func (p *Replica) Freeze() {
	p.rig.t.Helper()
	p.Signal(p.rig.t, syscall.SIGSTOP)
	p.note(check.Frozen, "")
}

// Thaw undoes Freeze.
func (p *Replica) Thaw() {
	p.rig.t.Helper()
	p.Signal(p.rig.t, syscall.SIGCONT)
	p.note(check.Thawed, "")
}

func (p *Replica) note(kind check.Kind, text string) {
	p.rig.events = append(p.rig.events, check.Event{At: time.Now(), Kind: kind, Process: p.life, Text: text})
}

// Note adds a line to the history, for its reader.
func (r *Rig) Note(text string) {
	r.events = append(r.events, check.Event{At: time.Now(), Kind: check.Note, Text: text})
}

// Term returns the term that the replica has by its own log, or 0.
func (p *Replica) Term() int64 {
	if p.Process == nil || p.Ended() {
		return 0
	}
	for _, line := range slices.Backward(p.Lines()) {
		switch {
		case line.Str("role") != Role:
		case line.Msg == granted:
			return line.Int("term")
		case line.Msg == revoked:
			return 0
		}
	}
	return 0
}

// Leading returns the replica that says it has the highest term, or nil.
func (r *Rig) Leading() (leader *Replica) {
	var highest int64
	for _, p := range r.Replicas {
		if term := p.Term(); term > highest {
			leader, highest = p, term
		}
	}
	return leader
}

// Leader waits for a leader other than those given.
func (r *Rig) Leader(but ...*Replica) (leader *Replica) {
	r.t.Helper()
	daemon.Eventually(r.t, "a leader", func() bool { leader = r.Leading(); return leader != nil && !slices.Contains(but, leader) })
	return leader
}

// NoteLedger waits until the ledger can be read, adds it to the history, and
// returns it.
func (r *Rig) NoteLedger() scheduler.Status {
	r.t.Helper()
	e := check.Event{Kind: check.Ledger, Status: new(scheduler.Status)}
	r.Read("the ledger", func(ctx context.Context, c *scheduler.Control) (err error) {
		e.At = time.Now()
		*e.Status, err = c.Status(ctx)
		return err
	})
	e.Status.Jobs = slices.DeleteFunc(e.Status.Jobs, func(job scheduler.JobStatus) bool { return r.ignores(job.Name) })
	r.events = append(r.events, e)
	return *e.Status
}

// Read tries again, since a restarted server leaves dead connections behind.
func (r *Rig) Read(what string, try func(context.Context, *scheduler.Control) error) {
	r.t.Helper()
	var last error
	defer func() {
		if last != nil {
			r.t.Log(last)
		}
	}()
	daemon.Eventually(r.t, what+" to be readable", func() bool {
		ctx, cancel := context.WithTimeout(r.t.Context(), 10*time.Second)
		defer cancel()
		last = try(ctx, scheduler.NewControl(r.Backend))
		return last == nil
	})
}
