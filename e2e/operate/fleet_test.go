package operate_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	settings "github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/file"
	"github.com/leadcron/leadcron/scheduler"
)

// sight is what an operator can see of a service.
type sight struct {
	// printed is both streams of leadcron status, and served a replica's /api/v1/status.
	printed, served string
	// checked is the verdict of status --check on the backend, and checkedByURL through a replica, if one runs.
	checked, checkedByURL *verdict
	*recording
}

// fleet is replicas of a real application in fake time, and a Prometheus that scrapes them.
type fleet struct {
	// scrapeGap is the time from one member's scrape to the next one's.
	scrapeGap time.Duration
	t         *testing.T
	server    *faulty.Server
	recording *recording
	// adjust, if set, changes the backend of the replicas that start afterwards.
	adjust func(*backend.Store)
	// log is the logger of the replicas that start afterwards.
	log *slog.Logger
	// groups are those of the replicas that start afterwards.
	groups map[string]settings.Group
	// roles are the further ones of the replicas that start afterwards, which do not balance them.
	roles *[]string
	// config is what leadcron status is given.
	config string

	started int
	members []*member
}

type member struct {
	*faulty.Process
	target
	app       *fx.App
	handler   *app.Handler
	election  *app.Election
	scheduler *scheduler.Scheduler
}

const statusConfig = "leader: {backend: file, role: billing}\njobs:\n  report: {schedule: '@daily', command: 'true'}\n"

// inFakeTime plays a scenario, and returns what can be seen at its end.
func inFakeTime(t *testing.T, scenario func(*fleet)) sight {
	var seen sight
	var end ending
	var answered answers
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{
			t: t, server: faulty.NewServer(name), recording: newRecording(30 * time.Second),
			log: slog.New(slog.DiscardHandler), config: statusConfig,
		}
		defer f.server.Wait()
		defer f.stopAll()
		time.Sleep(7 * time.Second) // so that no scrape falls on a tick
		scenario(f)
		seen.recording, end = f.recording, f.ending()
		for _, m := range slices.Backward(f.members) {
			if m.job == name {
				seen.served, answered = m.get("/api/v1/status"), m.answersToCheck()
				break
			}
		}
	})
	config := end.copyToFiles(t)
	seen.printed = printedBy(exec.Command(daemon.Leadcron(t), "status", "-c", config))
	seen.checked = check(t, "-c", config)
	if answered != nil {
		seen.checkedByURL = answered.check(t, end.at)
	}
	return seen
}

// start adds a replica of the service billing.
func (f *fleet) start(options ...fx.Option) *member { return f.startOf(name, f.server, options...) }

// startTwo adds a leader and a follower, and lets them work for a while.
func (f *fleet) startTwo(options ...fx.Option) (first, second *member) {
	first, second = f.start(options...), f.start(options...)
	f.pass(3 * time.Minute)
	return first, second
}

func (f *fleet) startOf(service string, server *faulty.Server, options ...fx.Option) *member {
	f.started++
	m := &member{Process: server.Connect(), target: target{service, fmt.Sprint(service, "-", f.started)}}
	// The option for PostgreSQL is the public way to give an application its backend.
	connect := app.Postgres(func(string, string) (*leader.Backend, error) {
		store := *backend.Unwrap(m.Backend())
		if f.adjust != nil {
			f.adjust(&store)
		}
		return backend.Wrap(&store), nil
	})
	m.app = fx.New(fx.NopLogger, fx.Supply(f.log), app.Module, connect, fx.Options(options...), fx.Populate(&m.handler, &m.election, &m.scheduler),
		app.Configure(func(c *settings.Config) {
			c.Leader.Backend, c.Leader.Role, c.Leader.Identity = "postgres", name, m.instance
			c.Leader.Enabled = f.config != electionDisabled
			c.HTTP.Anonymous = &[]string{"read"}
			c.Groups, c.Leader.Roles, c.Leader.Balance = f.groups, f.roles, false
		}))
	must(f.t, m.app.Start(f.t.Context()))
	f.members = append(f.members, m)
	synctest.Wait()
	return m
}

const electionDisabled = "leader: {enabled: false}\n"

func (f *fleet) stop(m *member) {
	f.members = slices.DeleteFunc(f.members, func(other *member) bool { return other == m })
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	must(f.t, m.app.Stop(ctx))
}

func (f *fleet) stopAll() {
	for len(f.members) > 0 {
		f.stop(f.members[len(f.members)-1])
	}
}

// crash ends a replica that releases nothing and reports nothing.
func (f *fleet) crash(m *member) {
	m.Kill()
	f.stop(m)
}

// pass lets time go by, with scrapes.
func (f *fleet) pass(d time.Duration) {
	for range d / f.recording.interval {
		next := time.After(f.recording.interval)
		scrapes := map[target]string{}
		for _, m := range f.members {
			scrapes[m.target] = m.get("/metrics")
			time.Sleep(f.scrapeGap)
		}
		f.recording.add(scrapes)
		<-next
	}
}

func (m *member) get(path string) string { return m.answer(path).Body.String() }

func (m *member) answer(path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	m.handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

func (f *fleet) control() *scheduler.Control { return scheduler.NewControl(f.server.Backend()) }

// edit replaces what matches a pattern.
func (f *fleet) edit(record backend.Record[[]byte], pattern, replacement string) {
	synctest.Wait()
	old, err := record.Load(f.t.Context())
	must(f.t, err)
	edited := regexp.MustCompile(pattern).ReplaceAll(old.Value, []byte(replacement))
	if slices.Equal(edited, old.Value) {
		f.t.Fatalf("the ledger has no %s: %s", pattern, old.Value)
	}
	_, err = record.Swap(f.t.Context(), old.Version, edited)
	must(f.t, err)
}

// ending is the backend's records at the end of a scenario.
type ending struct {
	at              time.Time
	lock            backend.Lock
	ledger, history []byte
	// shards are copied as they are, so their times stay in the past.
	shards [][]byte
	config string
}

func (f *fleet) ending() ending {
	store := backend.Unwrap(f.server.Backend())
	lock, err := store.Lock.Load(f.t.Context())
	must(f.t, err)
	ledger, err := store.Ledger.Load(f.t.Context())
	must(f.t, err)
	history, err := store.History.Load(f.t.Context())
	must(f.t, err)
	end := ending{at: time.Now(), lock: lock.Value, ledger: ledger.Value, history: history.Value, config: f.config}
	for _, record := range store.Shards {
		shard, err := record.Load(f.t.Context())
		must(f.t, err)
		end.shards = append(end.shards, shard.Value)
	}
	return end
}

var fakeInstant = regexp.MustCompile(`2000-\d\d-\d\dT[\d:.]+Z`)

// movedToPresent shifts each time in a record by as much as has passed since then.
func movedToPresent(t *testing.T, record []byte, then time.Time) []byte {
	shift := time.Since(then)
	return fakeInstant.ReplaceAllFunc(record, func(text []byte) []byte {
		instant, err := time.Parse(time.RFC3339Nano, string(text))
		must(t, err)
		return instant.Add(shift).AppendFormat(nil, time.RFC3339Nano)
	})
}

// copyToFiles returns a config with which the real command reads a copy of the records, with their times moved to the present.
func (e ending) copyToFiles(t *testing.T) (config string) {
	dir := t.TempDir()
	files, err := file.New(file.Config{Dir: filepath.Join(dir, ".leadcron"), Role: name})
	must(t, err)
	defer files.Close()
	store := backend.Unwrap(files)

	if e.at.Sub(e.lock.Renewed) < e.lock.Lease {
		e.lock.Renewed, e.lock.Lease = time.Now(), time.Hour // nobody renews the copy
		_, err = store.Lock.Swap(t.Context(), backend.Missing, e.lock)
		must(t, err)
	}
	if e.ledger != nil {
		_, err = store.Ledger.Swap(t.Context(), backend.Missing, movedToPresent(t, e.ledger, e.at))
		must(t, err)
	}
	if e.history != nil {
		_, err = store.History.Swap(t.Context(), backend.Missing, movedToPresent(t, e.history, e.at))
		must(t, err)
	}
	for i, shard := range e.shards {
		if shard != nil {
			_, err = store.Shards[i].Swap(t.Context(), backend.Missing, shard)
			must(t, err)
		}
	}
	return daemon.WriteConfig(t, dir, e.config)
}

// printedBy returns both streams, whatever the exit status.
func printedBy(command *exec.Cmd) string {
	command.Env = []string{"HOME=/nonexistent"}
	out, err := command.CombinedOutput()
	if err != nil {
		return fmt.Sprintf("%s(%v)", out, err)
	}
	return string(out)
}
