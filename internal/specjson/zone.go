package specjson

import (
	"time"

	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// ZoneOf returns the zone of a job's times: the one that its status names, or else the config's.
func ZoneOf(inStatus string, ofConfig when.Zone) (*time.Location, error) {
	if inStatus == "" {
		return ofConfig()
	}
	return schedule.LoadZone(inStatus)
}
