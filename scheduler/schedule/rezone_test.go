package schedule_test

import (
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestSameLocalTick(t *testing.T) {
	const none = "0001-01-01T00:00:00Z"
	for _, c := range []struct{ name, old, tick, now, want string }{
		{"westward", "TZ=Europe/Berlin 0 9 1 * *", "2030-02-01T08:00:00Z", "TZ=America/New_York 0 9 1 * *", "2030-02-01T14:00:00Z"},
		{"to UTC", "TZ=Pacific/Kiritimati 0 9 * * *", "2030-01-31T19:00:00Z", "0 9 * * *", "2030-02-01T09:00:00Z"},
		{"from a gap", "TZ=Europe/Berlin 30 2 * * *", "2030-03-31T01:00:00Z", "TZ=Asia/Tokyo 30 2 * * *", "2030-03-30T17:30:00Z"},
		{"into a gap", "TZ=Asia/Tokyo 30 2 * * *", "2030-03-30T17:30:00Z", "TZ=Europe/Berlin 30 2 * * *", "2030-03-31T01:00:00Z"},
		{"into a repeated hour", "30 2 * * *", "2030-10-27T02:30:00Z", "TZ=Europe/Berlin 30 2 * * *", "2030-10-27T00:30:00Z"},
		{"a union", "0 9 * * *; 0 15 * * *", "2030-02-01T15:00:00Z", "TZ=Asia/Tokyo 0 15 * * *; TZ=Asia/Tokyo 0 9 * * *", "2030-02-01T06:00:00Z"},
		{"every hour", "0 * * * *", "2030-02-01T15:00:00Z", "TZ=Asia/Tokyo 0 * * * *", none},
		{"another hour", "0 9 * * *", "2030-02-01T09:00:00Z", "TZ=Asia/Tokyo 0 10 * * *", none},
		{"a rate", "@every 1h", "2030-02-01T09:00:00Z", "@every 1h", none},
	} {
		tick, err := time.Parse(time.RFC3339, c.tick)
		if err != nil {
			t.Fatal(err)
		}
		if got := schedule.MustParse(c.now).SameLocalTick(schedule.MustParse(c.old), tick).Format(time.RFC3339); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
