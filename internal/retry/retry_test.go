package retry_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/internal/testkit/logtest"
)

func TestPausesDoubleUpToTheCapWithJitter(t *testing.T) {
	b := retry.Backoff{Min: time.Second, Max: 5 * time.Second}
	for range 2 {
		for _, most := range []time.Duration{1, 2, 4, 5, 5} {
			if most *= time.Second; !between(b.Next(), most/2, most) {
				t.Errorf("a pause is outside %v to %v", most/2, most)
			}
		}
		b.Reset()
	}
}

func between(d, low, high time.Duration) bool { return low <= d && d <= high }

func TestLastingFaultIsLoggedOnceWithReminders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, began := logtest.New(t), time.Now()
		policy := retry.Policy{Timeout: time.Second, MaxPause: time.Second, Fault: retry.NewFault(log.Logger, "renew")}
		err := policy.Do(t.Context(), func(context.Context) error {
			if time.Since(began) < 150*time.Second {
				return errors.New("refused")
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		log.Want(t, 1, "request failed", "renew", "refused")
		log.Want(t, 2, "still fails")
		log.Want(t, 1, "works again")
	})
}

func TestAnswerThatIsOutOfDateNeitherBeginsNorEndsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := logtest.New(t)
		policy := retry.Policy{Timeout: time.Second, MaxPause: time.Second, Fault: retry.NewFault(log.Logger, "read")}
		outOfDate := retry.Again(errors.New("moved"))
		results := []error{outOfDate, errors.New("refused"), outOfDate, errors.New("refused"), outOfDate, nil}
		err := policy.Do(t.Context(), func(context.Context) error {
			result := results[0]
			results = results[1:]
			log.Want(t, 0, "works again")
			return result
		})
		if err != nil || len(results) > 0 {
			t.Errorf("Do returned %v, with %d tries left", err, len(results))
		}
		log.Want(t, 1, "request failed", "refused")
		log.Want(t, 1, "works again")
		log.Want(t, 0, "moved")
	})
}

func TestSlowServerGetsLongerTriesAndAFinalErrorEndsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := retry.Policy{Timeout: time.Second, MaxPause: time.Second, Fault: retry.NewFault(logtest.New(t).Logger, "read")}
		answer := errors.New("no")
		var tries []time.Duration
		err := policy.Do(t.Context(), func(ctx context.Context) error {
			if len(tries) == 4 {
				return retry.Final(answer)
			}
			began := time.Now()
			<-ctx.Done()
			tries = append(tries, time.Since(began)/time.Second)
			return ctx.Err()
		})
		if !errors.Is(err, answer) || !slices.Equal(tries, []time.Duration{1, 2, 4, 4}) {
			t.Errorf("got %v after tries of %d s", err, tries)
		}
	})
}
