package schedule

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// field describes one position in a cron expression.
type field struct {
	name        string
	first, last int      // what * stands for
	min, max    int      // the numbers that may be written
	names       []string // in full, from first on
}

var (
	secondField = field{name: "second", last: 59, max: 59}
	minuteField = field{name: "minute", last: 59, max: 59}
	hourField   = field{name: "hour", last: 23, max: 23}
	dateField   = field{name: "day of month", first: 1, last: 31, min: 1, max: 31}
	monthField  = field{name: "month", first: 1, last: 12, min: 1, max: 12,
		names: strings.Fields("JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER")}
	// Cron's week starts on Sunday and Spring's on Monday, which shows in steps.
	weekdayField = field{name: "weekday", last: 6, max: 7,
		names: strings.Fields("SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY")}
	springWeekdayField = field{name: "weekday", first: 1, last: 7, max: 7,
		names: strings.Fields("MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY")}
)

func (f *field) isWeekday() bool { return f == &weekdayField || f == &springWeekdayField }

func (f *field) size() int { return f.last - f.first + 1 }

// valueRange is every step-th value from first to last. If the range wraps,
// last lies beyond the end of the field.
type valueRange struct {
	first, last, step int
	text              string // the canonical spelling
}

// parseRange reads *, a or a-b, each with or without a step.
func (f *field) parseRange(item string) (valueRange, error) {
	bounds, step, hasStep := strings.Cut(item, "/")
	r := valueRange{first: f.first, last: f.last, step: 1, text: "*"}
	if hasStep {
		var ok bool
		if r.step, ok = number(step); !ok || r.step == 0 {
			return r, fmt.Errorf("%s %s: the step must be a whole number from 1 up", f.name, item)
		}
	}
	if bounds != "*" && bounds != "?" {
		low, high, isRange := strings.Cut(bounds, "-")
		if low == "" || isRange && high == "" {
			return r, fmt.Errorf("%s %q lacks a value; write forms like 5, 1-5, 1,15 or */5", f.name, item)
		}
		var err error
		if r.first, err = f.value(low); err != nil {
			return r, err
		}
		switch {
		case isRange:
			if r.last, err = f.value(high); err != nil {
				return r, err
			}
		case hasStep:
			r.last = max(r.first, f.last)
		default:
			r.last = r.first
		}
		if isRange && f == &springWeekdayField && r.first == 7 {
			r.first = 0 // as in Spring, so SUN-SUN is the whole week
		}
		if r.last < r.first {
			r.last += f.size()
		}
		r.text = f.spell(r, isRange)
	}
	if r.step > 1 {
		r.text += "/" + strconv.Itoa(r.step)
	}
	return r, nil
}

// spell writes the bounds of r so that they parse to the same values.
func (f *field) spell(r valueRange, isRange bool) string {
	first, last := f.format(r.first), f.format(r.last)
	switch {
	case f.isWeekday() && r.step > 1 && first == "SUN":
		// It matters which end of the week this Sunday is.
		if !isRange {
			return strconv.Itoa(r.first)
		}
		return fmt.Sprintf("%d-%d", r.first%7, r.last-r.first)
	case f.isWeekday() && r.last-r.first == 7:
		return "SUN-SAT"
	case r.step > 1 && !isRange, r.step == 1 && r.first == r.last:
		return first
	}
	return first + "-" + last
}

// plain writes r as at most two ranges that do not wrap, with Sunday as 0.
func (f *field) plain(r valueRange) []string {
	end := f.last
	if f.isWeekday() {
		end = 6
	}
	var ranges []string
	for r.first <= r.last {
		if r.first > end {
			r.first, r.last = r.first-f.size(), r.last-f.size()
		}
		last := min(r.last, end)
		ranges = append(ranges, fmt.Sprintf("%d-%d/%d", r.first, last, r.step))
		r.first += ((last-r.first)/r.step + 1) * r.step
	}
	return ranges
}

// value reads a number, a name in full, or its first three letters.
func (f *field) value(s string) (int, error) {
	if i := slices.IndexFunc(f.names, func(name string) bool { return s == name || s == name[:3] }); i >= 0 {
		return f.first + i, nil
	}
	n, ok := number(s)
	switch {
	case !ok && f.names != nil:
		return 0, fmt.Errorf("%s %q is neither a number from %d to %d nor a name such as %s", f.name, s, f.min, f.max, f.format(1))
	case !ok:
		return 0, fmt.Errorf("%s %q is not a number from %d to %d", f.name, s, f.min, f.max)
	case n < f.min:
		return 0, fmt.Errorf("%s %d is below %d", f.name, n, f.min)
	case n > f.max:
		return 0, fmt.Errorf("%s %d is above %d", f.name, n, f.max)
	}
	return n, nil
}

// format writes a value, which may have wrapped, by name if it has one.
func (f *field) format(n int) string {
	i := (n - f.first + f.size()) % f.size()
	if f.names != nil {
		return f.names[i][:3]
	}
	return strconv.Itoa(f.first + i)
}

// number reads digits, with no sign.
func number(s string) (int, bool) {
	n, err := strconv.ParseUint(s, 10, 30)
	return int(n), err == nil
}
