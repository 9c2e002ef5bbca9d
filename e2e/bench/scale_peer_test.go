//go:build interop

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/dbscheduler"
)

// BenchmarkBesideDBScheduler raises the rate among 1,000,000 stored jobs until each system fails to keep up.
func BenchmarkBesideDBScheduler(b *testing.B) {
	const jobs, length = 1_000_000, 10 * time.Second
	s := &store{database: startLargeDatabase(b), jobs: jobs, phases: []*phase{atRate(steadyRate, 2*length)}}
	for rate := 7500; rate <= 20_000; rate += 2500 {
		s.phases = append(s.phases, atRate(rate, length))
	}
	table(postgresHeadings[:7]...)
	b.Run("leadcron", func(*testing.B) {
		s.load()
		s.Exec(b, "VACUUM ANALYZE")
		s.climb(s.phases)
	})
	b.Run("db-scheduler", func(*testing.B) {
		program := dbscheduler.Build(b)
		for rate, keptUp := steadyRate, true; keptUp; rate += 2500 {
			s.reset()
			peer := program.Start(b, s.Server, dbscheduler.Load{Jobs: jobs, Period: jobs * time.Second / time.Duration(rate)})
			peer.Observe(b, 3*length) // Java warms up, and makes up for what it has fallen behind meanwhile
			bytes := s.walBytes()
			window := peer.Observe(b, 2*length)
			o := outcome{lateness: window.Lateness, bytes: s.walBytes() - bytes, cpu: window.CPU}
			peer.Stop()
			row(append([]string{fmt.Sprintf("%d a second among %d", rate, jobs), "db-scheduler, " + megabytes(window.ResidentBytes)}, figuresOf(o, 2*length)...)...)
			keptUp = keepsUp(o, rate, 2*length)
		}
	})
}
