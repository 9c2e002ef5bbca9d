// Package bench measures leadcron beside its peers and beside the bare writes
// that its protocol needs. Each benchmark is one experiment that prints rows of
// docs/performance.md, so run them with -benchtime 1x, as "make bench" does.
package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

var (
	trials = flag.Int("trials", 30, "how often to hand over; faults that wait out a lease get a third as many")
	idle   = flag.Duration("idle", 3*time.Minute, "how long to count an idle fleet's requests")
	rounds = flag.Int("rounds", 20, "for how many seconds to measure lateness")
)

func TestMain(m *testing.M) {
	code := cluster.Run(m)
	daemon.RemoveBinaries()
	os.Exit(code)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func row(cells ...string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

func table(headings ...string) {
	fmt.Println()
	row(headings...)
	fmt.Println(strings.Repeat("|---", len(headings)) + "|")
}

// sample is repeated measurements of one quantity.
type sample[T time.Duration | int] []T

func (s sample[T]) quantile(q float64) T {
	return slices.Sorted(slices.Values(s))[min(int(q*float64(len(s))), len(s)-1)]
}

func (s sample[T]) median() T { return s.quantile(0.5) }

// String gives the median and the range.
func (s sample[T]) String() string {
	return fmt.Sprintf("%s (%s–%s)", show(s.median()), show(slices.Min(s)), show(slices.Max(s)))
}

func show[T time.Duration | int](value T) string {
	d, ok := any(value).(time.Duration)
	switch {
	case !ok:
		return fmt.Sprint(value)
	case d >= time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case d >= time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1e3)
	}
	return fmt.Sprintf("%.1f µs", d.Seconds()*1e6)
}

func ratio[T time.Duration | int](a, b T) string { return fmt.Sprintf("%.2f×", float64(a)/float64(b)) }
