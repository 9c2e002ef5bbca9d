package bench

import (
	"context"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
)

// This file measures up to ten million stored jobs on PostgreSQL.

var (
	scaleJobs = flag.Int("jobs", 10_000_000, "how many jobs BenchmarkScale stores")
	soakFor   = flag.Duration("soak", 20*time.Minute, "for how long it runs 5,000 a second")
	profile   = flag.Bool("profile", false, "print where each worker's profiles are")
)

const steadyRate = 5000

// BenchmarkScale loads one store, and takes it through all phases that it has jobs enough for. One job
// in a hundred has a payload of 4 KiB, and one in a hundred fails.
func BenchmarkScale(b *testing.B) {
	s := &store{database: startLargeDatabase(b), jobs: *scaleJobs, largeEvery: 101, failEvery: 100}
	calls, steady, burst := atRate(steadyRate, time.Minute), atRate(steadyRate, *soakFor), &phase{jobs: s.jobs / 10}
	var rates []*phase
	for rate := 7500; rate <= 20_000; rate += 2500 {
		rates = append(rates, atRate(rate, 20*time.Second))
	}
	s.phases = append([]*phase{calls, steady, burst}, rates...)

	loaded := s.load()
	table("Stored jobs", "Loaded a second", "Size of the database")
	row(fmt.Sprint(s.jobs), fmt.Sprint(loaded), megabytes(ask[int64](s.database, "SELECT pg_database_size(current_database())")))
	s.Exec(b, "VACUUM ANALYZE")
	s.handOverAndCall(calls)
	s.stayLevel(steady)
	s.drain(burst)
	table(postgresHeadings[:7]...)
	s.climb(rates)
}

// handOverAndCall takes a phase of a minute.
func (s *store) handOverAndCall(p *phase) {
	begins := s.skipTo(p)
	leading := s.startWorker("first")
	time.Sleep(time.Until(begins))
	var handovers sample[time.Duration]
	for i := range 5 {
		next := s.startWorker(fmt.Sprint("next-", i))
		time.Sleep(time.Second)
		began := time.Now()
		leading.Stop(s.b)
		time.Sleep(time.Second)
		first := next.take().First
		if first.IsZero() {
			s.b.Fatal("the next leader has run nothing")
		}
		handovers, leading = append(handovers, first.Sub(began)), next
	}
	table("Stored jobs", "From SIGTERM to the next leader's first run")
	row(fmt.Sprint(s.jobs), handovers.String())

	follower := s.startWorker("follower")
	s.timeCalls(follower)
	follower.Stop(s.b)
	time.Sleep(time.Until(begins.Add(p.length + 2*time.Second)))
	leading.Stop(s.b)
}

// stayLevel has a row for each tenth of a phase.
func (s *store) stayLevel(p *phase) {
	begins := s.skipTo(p)
	leader, follower := s.startWorker("leader"), s.startWorker("follower")
	time.Sleep(time.Until(begins))
	table("Up to", "Runs a second", "Lateness p50", "Lateness p99", "WAL a run", "CPU a run", "Entries", "Wakes", "History", "Leader", "Follower")
	for i := range 10 {
		end := p.length / 10 * time.Duration(i+1)
		length := time.Until(begins.Add(end))
		figures := figuresOf(leader.observe(length), length)
		row(append(append([]string{end.String()}, figures...), s.sizeOf("entries"), s.sizeOf("wakes"), s.sizeOf("history"), leader.peakMemory(), follower.peakMemory())...)
	}
	follower.Stop(s.b)
	time.Sleep(2 * time.Second)
	leader.Stop(s.b)
}

// sizeOf includes a table's indexes.
func (s *store) sizeOf(table string) string {
	return megabytes(ask[int64](s.database, "SELECT pg_total_relation_size('leadcron_"+table+"')"))
}

// drain takes jobs that are due together.
func (s *store) drain(p *phase) {
	begins := s.skipTo(p)
	leader := s.startWorker("leader")
	defer leader.Stop(s.b)
	for runs := 0; runs < p.jobs; {
		time.Sleep(time.Second)
		started := len(leader.take().sample())
		if runs += started; started == 0 && time.Since(begins) > 5*time.Second {
			s.b.Fatalf("%d of %d have run", runs, p.jobs)
		}
	}
	table("Due together", "All have started after", "Leader")
	row(fmt.Sprint(p.jobs), time.Since(begins).Round(time.Second).String(), leader.peakMemory())
}

// climb goes through phases until the leader does not keep up with one.
func (s *store) climb(phases []*phase) {
	for _, p := range phases {
		begins := s.skipTo(p)
		leader := s.startWorker("leader")
		time.Sleep(time.Until(begins.Add(time.Second))) // a put takes a moment, which blurs the phase's ends
		length := p.length - time.Second
		o := leader.observe(length)
		time.Sleep(2 * time.Second)
		leader.Stop(s.b)
		rate := p.jobs / int(p.length.Seconds())
		row(append([]string{fmt.Sprintf("%d a second among %d", rate, s.jobs), "leadcron"}, figuresOf(o, length)...)...)
		if !keepsUp(o, rate, length) {
			return
		}
	}
}

// keepsUp says that 97% of the ticks have started, with a p99 under a second.
func keepsUp(o outcome, rate int, length time.Duration) bool {
	return float64(len(o.lateness)) >= 0.97*float64(rate)*length.Seconds() && o.lateness.quantile(0.99) < time.Second
}

var recurringRate = flag.Int("rate", 10_000, "the first rate that BenchmarkScaleRecurring tries")

// recur measures jobs that are due once in each period.
func (s *store) recur(rate int, length time.Duration) outcome {
	leader := s.beginToRecur(rate)
	defer leader.Stop(s.b)
	return leader.observe(length)
}

// beginToRecur returns after each job has run twice.
func (s *store) beginToRecur(rate int) *worker {
	s.period = (time.Duration(s.jobs) * time.Second / time.Duration(rate)).Round(time.Millisecond)
	s.load()
	s.Exec(s.b, "CHECKPOINT")
	s.ahead = time.Minute - 5*time.Second
	leader := s.startWorker("leader")
	time.Sleep(5*time.Second + 2*s.period)
	return leader
}

// BenchmarkScaleHeldBackVacuum keeps a transaction open for two minutes, while 100,000 jobs run 5,000 times a second.
func BenchmarkScaleHeldBackVacuum(b *testing.B) {
	s := &store{database: startDatabase(b), jobs: 100_000}
	leader := s.beginToRecur(steadyRate)
	defer leader.Stop(b)
	conn, err := pgx.Connect(b.Context(), s.DSN())
	must(b, err)
	defer conn.Close(b.Context())
	table("Transaction", "Runs a second", "Lateness p50", "Lateness p99", "WAL a run", "CPU a run", "Entries", "Wakes")
	observe := func(state string, length time.Duration) {
		figures := figuresOf(leader.observe(length), length)
		row(append(append([]string{state}, figures...), s.sizeOf("entries"), s.sizeOf("wakes"))...)
	}
	observe("none", 20*time.Second)
	must(b, failed(conn.Exec(b.Context(), "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")))
	for minutes := range 2 {
		observe(fmt.Sprint("open, minute ", minutes+1), time.Minute)
	}
	must(b, failed(conn.Exec(b.Context(), "COMMIT")))
	observe("ended", 20*time.Second)
}

// BenchmarkScaleRecurring shortens the period of 100,000 stored jobs, and of as many of river's, until each fails to keep up.
func BenchmarkScaleRecurring(b *testing.B) {
	const length = 15 * time.Second
	s := &store{database: startDatabase(b), jobs: 100_000}
	table(postgresHeadings[:7]...)
	for _, system := range []string{"leadcron", "river"} {
		b.Run(system, func(*testing.B) {
			for rate, keptUp := *recurringRate, true; keptUp; rate += 5000 {
				w := workload{busy: s.jobs, period: (time.Duration(s.jobs) * time.Second / time.Duration(rate)).Round(time.Millisecond)}
				var o outcome
				if system == "river" {
					o = s.runRiver(w, length)
				} else {
					o = s.recur(rate, length)
				}
				postgresRow(w, system, length, o)
				keptUp = keepsUp(o, rate, length)
			}
		})
	}
}

// BenchmarkScaleAwkward has 100,000 jobs that all have a payload of 4 KiB, all fail, or neither.
func BenchmarkScaleAwkward(b *testing.B) {
	const length = 20 * time.Second
	d := startDatabase(b)
	table(postgresHeadings[:7]...)
	for name, s := range map[string]*store{"plain": {}, "payloads of 4 KiB": {largeEvery: 1}, "all fail": {failEvery: 1}} {
		b.Run(name, func(*testing.B) {
			s.database, s.jobs = d, 100_000
			row(append([]string{name, "leadcron"}, figuresOf(s.recur(steadyRate, length), length)...)...)
		})
	}
}

// BenchmarkScaleLoading stores jobs that are due later, in random order and from two callers.
func BenchmarkScaleLoading(b *testing.B) {
	const jobs, part = 500_000, 10_000
	d := startDatabase(b)
	s := &store{database: d, jobs: jobs}
	table("Loaded a second", "leadcron's `PutMany`", "river's `InsertMany`", "leadcron, payloads of 4 KiB")
	ours, large := s.load(), (&store{database: d, jobs: jobs / 10, largeEvery: 1}).load()

	d.reset()
	startRiver(b, d.DSN(), workload{}, func(time.Time) {})()
	client, stop := riverInserter(b, d.DSN())
	defer stop()
	began := time.Now()
	inParallelOf(b, 2, jobs/part, func(n int) error { return insertMany(b.Context(), client, s, n*part, (n+1)*part) })
	row(fmt.Sprint(jobs, " jobs"), fmt.Sprint(ours), fmt.Sprint(int(jobs/time.Since(began).Seconds())), fmt.Sprint(large))
}

func insertMany(ctx context.Context, client *river.Client[pgx.Tx], s *store, from, to int) error {
	var jobs []river.InsertManyParams
	for i := from; i < to; i++ {
		due := time.Now().Add(time.Hour + time.Duration(scatter(i, 15_485_863, s.jobs))*time.Millisecond)
		jobs = append(jobs, river.InsertManyParams{Args: reportArgs{s.nameOf(i)}, InsertOpts: &river.InsertOpts{ScheduledAt: due}})
	}
	_, err := client.InsertMany(ctx, jobs)
	return err
}
