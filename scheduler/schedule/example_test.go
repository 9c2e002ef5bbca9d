package schedule_test

import (
	"fmt"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

func ExampleParse() {
	s, err := schedule.Parse("CRON_TZ=Europe/Berlin 30 2 * * 7")
	if err != nil {
		panic(err)
	}
	fmt.Println(s)
	// There is no 02:30 on 29 March, when the clocks go forward.
	tick := time.Date(2026, time.March, 20, 0, 0, 0, 0, time.UTC)
	for range 3 {
		tick = s.Next(tick)
		fmt.Println(tick.In(s.Zone()))
	}
	// Output:
	// TZ=Europe/Berlin 30 2 * * SUN
	// 2026-03-22 02:30:00 +0100 CET
	// 2026-03-29 03:00:00 +0200 CEST
	// 2026-04-05 02:30:00 +0200 CEST
}

func ExampleFixedRate() {
	s := schedule.FixedRate(time.Hour).WithInitialDelay(5 * time.Minute)
	first := s.First(time.Date(2026, time.May, 1, 9, 0, 0, 0, time.UTC))
	fmt.Println(first.Format(time.TimeOnly), s.Next(first).Format(time.TimeOnly))
	// Output: 09:05:00 10:05:00
}

func ExampleCustom() {
	s := schedule.Custom("slow-v1", cron.Every(36*time.Hour))
	fmt.Println(s, s.Next(time.Date(2026, time.May, 1, 0, 0, 0, 0, time.UTC)))
	// Output: @custom slow-v1 2026-05-02 12:00:00 +0000 UTC
}

func ExampleSchedule_Count() {
	first := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	fmt.Println(schedule.MustParse("* * * * * *").Count(first, first.AddDate(1, 0, 0)))
	// Output: 31536001 2027-01-01 00:00:00 +0000 UTC
}

func ExampleParseDuration() {
	fmt.Println(schedule.ParseDuration("P1DT12H"))
	_, err := schedule.ParseDuration("600")
	fmt.Println(err)
	// Output:
	// 36h0m0s <nil>
	// duration "600" has no unit; write 600s for seconds or 600ms for milliseconds
}

func ExampleFixedDelay() {
	runEnded := time.Date(2026, 1, 1, 12, 0, 42, 0, time.UTC)
	fmt.Println(schedule.FixedDelay(5 * time.Minute).Next(runEnded))
	// Output: 2026-01-01 12:05:42 +0000 UTC
}

func ExampleLoadZone() {
	tokyo, err := schedule.LoadZone("Asia/Tokyo")
	if err != nil {
		fmt.Println(err)
		return
	}
	s := schedule.MustParse("0 6 * * *").In(tokyo)
	fmt.Println(s.Next(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)))
	// Output: 2026-01-01 21:00:00 +0000 UTC
}

func ExampleJoinCalendars() {
	holidays, _ := schedule.ParseDates("2030-12-25..2030-12-26")
	stocktaking, _ := schedule.ParseDates("2030-12-27")
	closed := schedule.Filter{Except: []*schedule.Calendar{schedule.JoinCalendars(holidays, stocktaking)}}
	fmt.Println(closed.Excludes(schedule.MustParse("@daily"), time.Date(2030, 12, 27, 0, 0, 0, 0, time.UTC)))
	// Output: true 2030-12-27 23:59:59.999999999 +0000 UTC
}

func ExampleFilter_Excludes() {
	daily := schedule.MustParse("@daily")
	f := schedule.Filter{NotAfter: time.Date(2030, 6, 30, 12, 0, 0, 0, time.UTC)}
	excluded, through := f.Excludes(daily, time.Date(2030, 6, 1, 0, 0, 0, 0, time.UTC))
	fmt.Println(excluded, "through", through)
	// Output: false through 2030-06-30 12:00:00 +0000 UTC
}

func ExampleFilter_FirstAllowed() {
	daily := schedule.MustParse("0 6 * * *")
	holidays, _ := schedule.ParseDates("2030-12-24..2031-01-01")
	tick := daily.Next(time.Date(2030, 12, 24, 0, 0, 0, 0, time.UTC))
	allowed, _ := schedule.Filter{Except: []*schedule.Calendar{holidays}}.FirstAllowed(daily, tick)
	fmt.Println(allowed)
	// Output: 2031-01-02 06:00:00 +0000 UTC
}

func ExampleFilter_Validate() {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	fmt.Println(schedule.Filter{NotBefore: start, NotAfter: start.AddDate(0, 0, -1)}.Validate())
	// Output: not-after (2029-12-31T00:00:00Z) is before not-before (2030-01-01T00:00:00Z)
}

func ExampleSchedule_Parts() {
	for _, part := range schedule.MustParse("0 6 * * MON-FRI; TZ=Asia/Tokyo 30 9 * * SAT").Parts() {
		fmt.Println(part)
	}
	// Output:
	// 0 6 * * MON-FRI
	// TZ=Asia/Tokyo 30 9 * * SAT
}

func ExampleFilter_IsZero() {
	fmt.Println(schedule.Filter{}.IsZero(), schedule.Filter{NotAfter: time.Date(2030, 6, 30, 0, 0, 0, 0, time.UTC)}.IsZero())
	// Output: true false
}

func ExampleAt() {
	s := schedule.At(time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC))
	fmt.Println(s)
	fmt.Println("a tick after", s.Once().Format(time.DateTime)+":", !s.Next(s.Once()).IsZero())
	// Output:
	// @at 2030-01-31T09:00:00Z
	// a tick after 2030-01-31 09:00:00: false
}

// standstill is a custom schedule with a mistake.
type standstill struct{}

func (standstill) Next(t time.Time) time.Time { return t }

// A test of a custom schedule can learn why the scheduler would stop its job.
func ExampleSchedule_TryNext() {
	_, err := schedule.Custom("standstill", standstill{}).TryNext(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	fmt.Println(err)
	// Output: the custom schedule answered 2030-01-01 00:00:00 +0000 UTC, which is not after 2030-01-01 00:00:00 +0000 UTC
}
