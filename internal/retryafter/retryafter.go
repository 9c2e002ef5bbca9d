// Package retryafter reads the Retry-After header of an HTTP reply.
package retryafter

import (
	"net/http"
	"strconv"
	"time"
)

// Longest bounds a wait, so that one wrong header cannot hold up a job for years.
const Longest = 24 * time.Hour

// Wait returns what the header asks for, in seconds or as a date, and 0 if it is missing or malformed.
// A date is compared with the reply's own Date if it has one, since the server's clock may differ from now.
func Wait(reply http.Header, now time.Time) time.Duration {
	text := reply.Get("Retry-After")
	until, err := http.ParseTime(text)
	if err != nil {
		seconds, _ := strconv.ParseUint(text, 10, 32) // the largest number if it is larger, and 0 if it is none
		return min(time.Duration(seconds)*time.Second, Longest)
	}
	if sent, err := http.ParseTime(reply.Get("Date")); err == nil {
		now = sent
	}
	return min(max(until.Sub(now), 0), Longest)
}
