package retryafter

import (
	"net/http"
	"testing"
	"time"
)

func TestWaitIsReadAsSecondsOrADate(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		retryAfter, date string
		want             time.Duration
	}{
		{"7", "", 7 * time.Second},
		{"Tue, 01 Jan 2030 00:00:09 GMT", "", 9 * time.Second},
		{"Tuesday, 01-Jan-30 00:00:09 GMT", "yesterday", 9 * time.Second},
		{"Mon, 31 Dec 2029 23:00:30 GMT", "Mon, 31 Dec 2029 23:00:00 GMT", 30 * time.Second},
		{"Mon, 31 Dec 2029 23:00:30 GMT", "", 0},
		{"Fri, 31 Dec 9999 23:59:59 GMT", "", Longest},
		{"99999999999999999999999", "", Longest},
		{"", "", 0},
		{"-5", "", 0},
		{"soon", "", 0},
	} {
		if got := Wait(http.Header{"Retry-After": {c.retryAfter}, "Date": {c.date}}, now); got != c.want {
			t.Errorf("%q with the date %q: got %v, want %v", c.retryAfter, c.date, got, c.want)
		}
	}
}
