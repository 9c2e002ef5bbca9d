package bench

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/e2e/internal/proxy"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
)

// database is a server with PostgreSQL's own default for its buffers.
type database struct {
	*pgserver.Server
	b *testing.B
}

func startDatabase(b *testing.B) database {
	server := pgserver.StartWith(b, "-c shared_buffers=128MB")
	return database{server, b}
}

// startLargeDatabase is for millions of rows, with what anyone would give a server for those.
func startLargeDatabase(b *testing.B) database {
	return database{pgserver.StartWith(b, "-c shared_buffers=2GB -c max_wal_size=16GB"), b}
}

// reset leaves no table, and puts each engine equally far from a checkpoint.
func (d database) reset() {
	d.Exec(d.b, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
	d.Exec(d.b, "CHECKPOINT")
}

func (d database) walBytes() int64 {
	return ask[int64](d, "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint")
}

// open connects to the server or, with an address, through a proxy.
func (d database) open(address string) *leader.Backend {
	dsn := d.DSN()
	if address != "" {
		dsn = d.DSNAt(address)
	}
	backend, err := postgres.New(dsn, "bench")
	must(d.b, err)
	return backend
}

func (d database) openDirectly() *leader.Backend { return d.open("") }

// settle waits for a workload. At one run a second, the server's first vacuum of new
// tables would write more WAL than the runs do, so that is done beforehand.
func (d database) settle(w workload) {
	w.settle()
	if w.idle > 0 {
		d.Exec(d.b, "VACUUM ANALYZE")
	}
}

func (d database) runRiver(w workload, length time.Duration) outcome {
	d.reset()
	s := new(starts)
	defer startRiver(d.b, d.DSN(), w, s.note)()
	d.settle(w)
	return observe(d.b, s, length, d.walBytes)
}

// runLeadcron calls then, unless it is nil, while the replica still runs.
func (d database) runLeadcron(w workload, length time.Duration, then func(*member)) outcome {
	d.reset()
	s := new(starts)
	m := startMember(d.b, d.open(""), benchIdentity, w.jobs(s.note))
	defer m.stop()
	d.settle(w)
	o := observe(d.b, s, length, d.walBytes)
	if then != nil {
		then(m)
	}
	return o
}

var postgresHeadings = []string{"Jobs on `postgres`", "System", "Runs a second", "Lateness p50", "Lateness p99", "WAL a run", "CPU a run", "`pause`", "200 requests"}

func postgresRow(w workload, system string, length time.Duration, o outcome, more ...string) {
	row(slices.Concat([]string{w.String(), system}, figuresOf(o, length), more)...)
}

// figuresOf has the columns from "Runs a second" to "CPU a run".
func figuresOf(o outcome, length time.Duration) []string {
	runs := len(o.lateness)
	return []string{
		fmt.Sprintf("%.0f", float64(runs)/length.Seconds()), show(o.lateness.median()), show(o.lateness.quantile(0.99)),
		kilobytes(float64(o.bytes) / float64(runs)), show(o.cpu / time.Duration(runs)),
	}
}

func BenchmarkLargePostgres(b *testing.B) {
	d := startDatabase(b)
	table(postgresHeadings...)
	for _, w := range []workload{
		oneBesideIdle,
		{busy: 100_000, period: 20 * time.Second},
		{busy: 100_000, period: 20 * time.Second, together: true},
	} {
		b.Run(w.String(), func(b *testing.B) {
			d.b = b
			var answers []string
			ours := d.runLeadcron(w, *window, func(m *member) { answers = steer(b, w, m, d.openDirectly) })
			postgresRow(w, "leadcron", *window, ours, answers...)
			postgresRow(w, "river", *window, d.runRiver(w, *window), "", "")
		})
	}
}

// BenchmarkLargeHighestRate shortens the period of 100,000 jobs until an engine starts
// fewer than 99% of the ticks, or its p99 is above a second.
func BenchmarkLargeHighestRate(b *testing.B) {
	const length = 20 * time.Second
	d := startDatabase(b)
	table(postgresHeadings[:7]...)
	for system, run := range map[string]func(workload) outcome{
		"leadcron": func(w workload) outcome { return d.runLeadcron(w, length, nil) },
		"river":    func(w workload) outcome { return d.runRiver(w, length) },
	} {
		for rate := 7500; ; rate += 2500 {
			w := workload{busy: 100_000, period: (100_000 * time.Second / time.Duration(rate)).Round(time.Millisecond)}
			o := run(w)
			postgresRow(w, system, length, o)
			if float64(len(o.lateness)) < 0.99*float64(rate)*length.Seconds() || o.lateness.quantile(0.99) > time.Second {
				break
			}
		}
	}
}

func BenchmarkLargeSlowPostgres(b *testing.B) {
	d := startDatabase(b)
	link := proxy.Start(b, d.Addr())
	w := oneBesideIdle
	m := startMember(b, d.open(link.Addr()), benchIdentity, w.jobs(func(time.Time) {}))
	defer m.stop()
	w.settle()
	link.Delay(250 * time.Millisecond)
	table("At a round trip of 500 ms", "`pause`", "200 requests")
	row(append([]string{"`postgres`, " + w.String()}, steer(b, w, m, func() *leader.Backend { return d.open(link.Addr()) })...)...)
}

// BenchmarkLargeHandover hands a ledger of 100,000 jobs back and forth, of which a hundred are busy.
func BenchmarkLargeHandover(b *testing.B) {
	startDatabase(b).handOver(workload{busy: 100, period: 100 * time.Millisecond, idle: 99_900})
}

func (d database) handOver(w workload) {
	b := d.b
	var (
		mu       sync.Mutex
		firstRun = map[string]time.Time{}
	)
	start := func(identity string) *member {
		return startMember(b, d.open(""), identity, w.jobs(func(time.Time) {
			mu.Lock()
			defer mu.Unlock()
			if firstRun[identity].IsZero() {
				firstRun[identity] = time.Now()
			}
		}))
	}
	before := liveHeap()
	leading := start("first")
	w.settle()
	heap := liveHeap() - before

	var handovers sample[time.Duration]
	for i := range 5 {
		identity := fmt.Sprint("next-", i)
		next := start(identity)
		time.Sleep(2 * time.Second)
		began := time.Now()
		leading.stop()
		time.Sleep(6 * time.Second)
		mu.Lock()
		first := firstRun[identity]
		mu.Unlock()
		if first.IsZero() {
			b.Fatal("the next leader has run nothing")
		}
		handovers, leading = append(handovers, first.Sub(began)), next
	}
	defer leading.stop()

	reader := d.open("")
	defer reader.Close()
	began := time.Now()
	_, err := scheduler.NewControl(reader).Status(b.Context())
	must(b, err)
	table("100,000 jobs on `postgres`", "From the old leader's stop to the first run", "Leader's live heap a job", "`status`")
	row("", handovers.String(), fmt.Sprintf("%.2f KiB", float64(heap)/100_000/1024), show(time.Since(began)))
}
