package scheduler_test

import (
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

func (w *world) jobNotBefore(expression string, sinceStart time.Duration) scheduler.Job {
	job := w.job(expression, 0)
	job.NotBefore = w.began.Add(sinceStart)
	return job
}

func TestRateOrDelayStartsAtItsNotBeforeAlsoAfterAFailover(t *testing.T) {
	for _, expression := range []string{"@every 7m", "@fixed-rate 7m", "@fixed-delay 7m"} {
		for _, notBefore := range []time.Duration{2 * time.Minute, time.Hour} {
			inWorld(t, func(w *world) {
				w.start("a", w.jobNotBefore(expression, notBefore)).stop()
				w.until("1m")
				w.start("b", w.jobNotBefore(expression, notBefore))
				w.until((notBefore + 8*time.Minute).String())
				w.want(notBefore.String()+" on b", (notBefore+7*time.Minute).String()+" on b")
				w.wantCounts(counts{"succeeded": 2})
			})
		}
	}
}

func TestInitialDelayCountsFromNotBefore(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.jobNotBefore("@fixed-rate 7m", time.Hour)
		job.Schedule = job.Schedule.WithInitialDelay(time.Minute)
		w.start("a", job)
		w.until("62m")
		w.want("1h1m0s on a")
	})
}

func TestRateThatHasNotBegunFollowsItsNotBefore(t *testing.T) {
	for _, c := range []struct {
		name          string
		first, edited time.Duration
		want          string
	}{
		{"earlier", time.Hour, 45 * time.Minute, "45m0s on a"},
		{"later", 10 * time.Minute, 45 * time.Minute, "45m0s on a"},
		{"given before the first tick", 0, 45 * time.Minute, "45m0s on a"},
		{"lifted", time.Hour, 0, "41m0s on a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				a := w.start("a", w.jobNotBefore("@every 40m", c.first))
				w.until("1m")
				w.must(a.Set(w.jobNotBefore("@every 40m", c.edited)))
				w.until("70m")
				w.want(c.want)
				w.wantCounts(counts{"succeeded": 1})
			})
		})
	}
}

func TestNewRateOfAJobThatHasRunStartsAtItsNotBefore(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", w.job("@every 7m", 0))
		w.until("8m")
		w.must(a.Set(w.jobNotBefore("@every 11m", time.Hour)))
		w.until("9m")
		w.must(a.Set(w.jobNotBefore("@every 11m", 40*time.Minute)))
		w.until("52m")
		w.want("7m0s on a", "40m0s on a", "51m0s on a")
	})
}

func TestRateThatHasBegunKeepsItsPhaseUnderALaterNotBefore(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", w.jobNotBefore("@every 7m", time.Minute))
		w.until("2m")
		w.must(a.Set(w.jobNotBefore("@every 7m", 20*time.Minute)))
		w.until("23m")
		w.want("1m0s on a", "22m0s on a")
		w.wantCounts(counts{"succeeded": 2, "calendar": 2})
	})
}

func TestTicksThatFellDueAreCountedThoughALaterNotBeforeBeginsTheRateAnew(t *testing.T) {
	for _, first := range []time.Duration{0, 7 * time.Minute} {
		inWorld(t, func(w *world) {
			w.start("a", w.jobNotBefore("@every 7m", first)).stop()
			w.until("15m")
			w.start("b", w.jobNotBefore("@every 7m", time.Hour))
			w.until("61m")
			w.want("1h0m0s on b")
			w.wantCounts(counts{"succeeded": 1, "calendar": 2})
		})
	}
}
