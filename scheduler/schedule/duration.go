package schedule

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

const (
	oneDay     = 24 * time.Hour
	decimal    = `(\d+\.?\d*|\.\d+)`
	durationBy = "write it like 90s, 1h30m, 7d or PT30S"
)

var (
	bareNumber   = regexp.MustCompile(`^` + decimal + `$`)
	durationPart = regexp.MustCompile(`^` + decimal + ` ?(ns|us|µs|μs|ms|s|m|h|d) ?`)
	isoDuration  = regexp.MustCompile(strings.ReplaceAll(`^p(?:#w)?(?:#d)?(?:t(?:#h)?(?:#m)?(?:#s)?)?$`, "#", decimal))
	monthsOrMore = regexp.MustCompile(`^[Pp][^Tt]*[YyMm]|^[\d. ]+M$`)
)

// ParseDuration reads a duration as Go writes it (1h30m), with days (7d,
// 1d12h), or in ISO 8601 (PT30S, P1D, P2W). A day is 24 hours. It refuses
// negative durations, months and years, and a number without a unit unless
// that is 0.
func ParseDuration(s string) (time.Duration, error) {
	if len(s) > maxInput {
		return 0, fmt.Errorf("the duration is %d bytes long; %s", len(s), durationBy)
	}
	d, err := parseDuration(strings.Join(strings.Fields(visible(s)), " "))
	if err != nil {
		return 0, fmt.Errorf("duration %q %w", s, err)
	}
	return d, nil
}

var errNotDuration = errors.New("is not understood; " + durationBy)

func parseDuration(s string) (time.Duration, error) {
	s = strings.TrimPrefix(s, "+")
	switch {
	case strings.HasPrefix(s, "-"):
		return 0, errors.New("is negative")
	case bareNumber.MatchString(s) && strings.Trim(s, "0.") == "":
		return 0, nil
	case bareNumber.MatchString(s):
		return 0, fmt.Errorf("has no unit; write %ss for seconds or %[1]sms for milliseconds", s)
	case monthsOrMore.MatchString(s):
		return 0, errors.New("reads as months or years, which have no fixed length; write days as 30d or P30D, and minutes as 5m or PT5M")
	}
	parts := splitDuration(strings.ToLower(s))
	if len(parts) == 0 {
		return 0, errNotDuration
	}
	var sum time.Duration
	for _, p := range parts {
		factor := time.Duration(1)
		switch p.unit {
		case "w":
			p.unit, factor = "h", 7*24
		case "d":
			p.unit, factor = "h", 24
		}
		d, err := time.ParseDuration(p.number + p.unit)
		if err != nil || d > (math.MaxInt64-sum)/factor {
			return 0, errors.New("is above the limit of 292 years")
		}
		sum += d * factor
	}
	return sum, nil
}

type quantity struct{ number, unit string }

// splitDuration returns the parts of s, or none if s is not a duration.
func splitDuration(s string) []quantity {
	var parts []quantity
	if m := isoDuration.FindStringSubmatch(strings.ReplaceAll(s, ",", ".")); m != nil && !strings.HasSuffix(s, "t") {
		for i, unit := range []string{"w", "d", "h", "m", "s"} {
			if m[i+1] != "" {
				parts = append(parts, quantity{m[i+1], unit})
			}
		}
		return parts
	}
	for s != "" {
		m := durationPart.FindStringSubmatch(s)
		if m == nil {
			return nil
		}
		parts, s = append(parts, quantity{m[1], m[2]}), s[len(m[0]):]
	}
	return parts
}

// formatDuration writes whole days as such, and the rest as Go does, without
// trailing zeros.
func formatDuration(d time.Duration) string {
	if d > 0 && d%oneDay == 0 {
		return fmt.Sprintf("%dd", d/oneDay)
	}
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}
