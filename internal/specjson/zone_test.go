package specjson_test

import (
	"errors"
	"testing"

	"github.com/leadcron/leadcron/internal/specjson"
)

func TestBrokenChainHasNoZone(t *testing.T) {
	jobs := map[string]specjson.Timing{
		"orphan": {Schedule: "-", After: "gone"},
		"hen":    {Schedule: "-", After: "egg"},
		"egg":    {Schedule: "-", After: "hen"},
	}
	timingOf := func(job string) (specjson.Timing, error) {
		timing, found := jobs[job]
		if !found {
			return timing, errors.New("no such job")
		}
		return timing, nil
	}
	for name, job := range jobs {
		if zone := specjson.ZoneOf(job, timingOf); zone != nil {
			t.Errorf("%s has the zone %v", name, zone)
		}
	}
}
