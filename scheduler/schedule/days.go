package schedule

import (
	"math/bits"
	"time"
)

// days is the month field and the two day fields. Each set has bit n on for
// the value n; weekdays run from 0, Sunday, to 6.
type days struct {
	months uint64

	dates       uint64
	beforeLast  uint64 // L is 0, L-3 is 3
	nearest     uint64 // 15W
	lastWorkday bool   // LW

	weekdays     uint64
	nthWeekdays  [5]uint64 // FRI#2 is in [1]
	lastWeekdays uint64    // FRIL

	spring bool // there were six fields
	either bool // one of the day fields is enough
}

// until returns 0 if t's date matches. Otherwise it returns the number of days
// to the next match or the next month, whichever comes first.
func (d *days) until(t time.Time) int64 {
	year, month, day := t.Date()
	length := monthLength(year, month)
	rest := d.in(month, length, (int(t.Weekday())+36-day)%7) >> day
	return int64(min(bits.TrailingZeros64(rest), length-day+1))
}

// in returns the matching dates of a month that starts on the given weekday.
func (d *days) in(month time.Month, length, firstWeekday int) uint64 {
	if d.months>>month&1 == 0 {
		return 0
	}
	weekdayOf := func(date int) time.Weekday { return time.Weekday((firstWeekday + date - 1) % 7) }
	whole := uint64(1)<<(length+1) - 2

	byDate := d.dates | bits.Reverse64(d.beforeLast)>>(63-length)
	for set := d.nearest & whole; set != 0; set &= set - 1 {
		date := bits.TrailingZeros64(set)
		switch weekday := weekdayOf(date); {
		case weekday == time.Saturday && date == 1:
			date = 3
		case weekday == time.Saturday:
			date--
		case weekday == time.Sunday && date == length && !d.spring:
			date -= 2
		case weekday == time.Sunday:
			date++ // in Spring this can leave the month, which then has no match
		}
		byDate |= 1 << date
	}
	if d.lastWorkday {
		date := length
		for weekdayOf(date) == time.Saturday || weekdayOf(date) == time.Sunday {
			date--
		}
		byDate |= 1 << date
	}

	// week turns a set of weekdays into the dates that they have among the seven from start.
	week := func(weekdays uint64, start int) uint64 {
		return (weekdays | weekdays<<7) >> weekdayOf(start) & 0x7f << start
	}
	byWeekday := week(d.lastWeekdays, length-6)
	for i, nth := range d.nthWeekdays {
		byWeekday |= week(d.weekdays|nth, 1+7*i)
	}

	if d.either {
		return (byDate | byWeekday) & whole
	}
	return byDate & byWeekday & whole
}

// never reports whether no date matches. In a leap year and in a common one,
// each month can start on any weekday.
func (d *days) never() bool {
	for month := time.January; month <= time.December; month++ {
		for weekday := range 7 {
			if d.in(month, monthLength(2000, month), weekday)|d.in(month, monthLength(2001, month), weekday) != 0 {
				return false
			}
		}
	}
	return true
}

func monthLength(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}
