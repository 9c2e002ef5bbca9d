package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // images built from scratch have no zone files
)

var (
	zones      sync.Map // name → *time.Location
	zoneName   = regexp.MustCompile(`^[A-Za-z][\w+-]{0,30}(/[\w+-]{1,30}){0,2}$`)
	zoneOffset = regexp.MustCompile(`(?i)^(UTC|GMT)? ?[+-]\d`)
)

// LoadZone returns the time zone with an IANA name such as Europe/Berlin. The
// machine's zone files are used if it has them, else the copy in the program.
// "Local" and "" are refused, because they can differ among replicas.
func LoadZone(name string) (*time.Location, error) {
	name = visible(name)
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	switch {
	case name == "":
		return nil, errors.New("the time zone has no name; use one such as UTC or Europe/Berlin")
	case strings.EqualFold(name, "Local") || strings.EqualFold(name, "localtime"):
		return nil, fmt.Errorf("time zone %q can differ among replicas; use a name such as UTC or Europe/Berlin", name)
	case isUTC(name):
		return time.UTC, nil
	}
	if zoneName.MatchString(name) {
		if zone, err := time.LoadLocation(name); err == nil {
			cached, _ := zones.LoadOrStore(name, zone)
			return cached.(*time.Location), nil
		}
	}
	if zoneOffset.MatchString(name) {
		return nil, fmt.Errorf("time zone %.80q is an offset; use a name such as Europe/Berlin, or Etc/GMT-2 for a constant two hours ahead of UTC", name)
	}
	return nil, fmt.Errorf("unknown time zone %.80q; use an IANA name with its capitals and underscores, such as America/New_York", name)
}

func isUTC(name string) bool {
	return strings.EqualFold(name, "UTC") || strings.EqualFold(name, "Etc/UTC")
}
