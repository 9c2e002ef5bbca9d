package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// switchingJob is a CronJob that is not suspended.
type switchingJob struct {
	name, namespace string
	schedule        schedule.Schedule
}

// readSwitchTime returns the zero time for an empty text.
func readSwitchTime(text string, cronJobs []cronJob) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	at, err := when.First(text, func() (*time.Location, error) { return commonZone(cronJobs) })
	if err != nil {
		return time.Time{}, err
	}
	if at.Before(time.Now()) {
		return time.Time{}, fmt.Errorf("%s has passed, and leadcron must be running before the switch", when.Show(at))
	}
	return at.Truncate(time.Second), nil
}

// commonZone returns the zone in which all the CronJobs will tick.
func commonZone(cronJobs []cronJob) (*time.Location, error) {
	var common *time.Location
	for _, c := range cronJobs {
		s, err := new(job).setCronJobSchedule(c.spec)
		if err != nil {
			continue // it is reported with its place when the job is added
		}
		zone := cmp.Or(s.Zone(), time.UTC)
		if common != nil && common.String() != zone.String() {
			return nil, fmt.Errorf("the CronJobs have different zones, %s and %s, so the time needs an offset such as Z or +01:00", common, zone)
		}
		common = zone
	}
	return cmp.Or(common, time.UTC), nil
}

// switchSteps returns the lines of a guide to a switch at some time T. The CronJobs run
// the ticks before T. With not-before, leadcron runs those from T on. It must lead before
// T, because a job that is new to the ledger does not catch up.
func switchSteps(jobs []switchingJob, switchAt time.Time) []string {
	if len(jobs) == 0 {
		return nil
	}
	lines := []string{"To switch from the CronJobs with no tick lost or doubled:"}
	number := 0
	step := func(format string, args ...any) {
		number++
		lines = append(lines, strconv.Itoa(number)+". "+fmt.Sprintf(format, args...))
	}
	kubectl := func(verb, options string) {
		for _, command := range kubectlCommands(jobs, verb, options) {
			lines = append(lines, "     "+command)
		}
	}

	at, window := "T", "after their last tick before T, and before their first tick from T on"
	if switchAt.IsZero() {
		step("Pick a time T that leaves room for step 2, and import again with --switch-at T. That sets not-before on each job. Without it, both would run each tick.")
	} else {
		at = when.Show(switchAt)
		window = suspendWindow(jobs, switchAt)
	}
	step("Deploy leadcron with this config; leadcron manifests prints the objects. Before %s, see that leadcron status shows a leader and these jobs. It runs no earlier tick.", at)
	step("Suspend the CronJobs %s. If a tool applies them from a repository, suspend them there too.", window)
	kubectl("patch", `-p '{"spec":{"suspend":true}}'`)
	step("See that LAST is each one's last tick before %s. If it is earlier, run the missing tick with leadcron trigger. leadcron's overlap does not see a Job that is still ACTIVE here.", at)
	kubectl("get", `-o 'custom-columns=NAME:.metadata.name,LAST:.status.lastScheduleTime,ACTIVE:.status.active[*].name'`)
	step("Once none is ACTIVE, delete the CronJobs. That deletes their Jobs too. One that is resumed would run its latest tick a second time.")
	kubectl("delete", "")
	return lines
}

// kubectlCommands returns one command for the CronJobs of each namespace.
func kubectlCommands(jobs []switchingJob, verb, options string) []string {
	names := map[string][]string{}
	for _, j := range jobs {
		names[j.namespace] = append(names[j.namespace], shellWordOf(j.name))
	}
	var commands []string
	for _, namespace := range slices.Sorted(maps.Keys(names)) {
		words := append([]string{"kubectl", verb, "cronjob"}, names[namespace]...)
		if namespace != "" {
			words = append(words, "-n", shellWordOf(namespace))
		}
		commands = append(commands, strings.TrimSpace(strings.Join(append(words, options), " ")))
	}
	return commands
}

// shellWordOf quotes a name only if a shell would not take it as it is.
func shellWordOf(name string) string {
	if name == "" || notInName.MatchString(name) {
		return shellQuote(name)
	}
	return name
}

// suspendWindow describes the time around the switch in which no CronJob has a tick.
func suspendWindow(jobs []switchingJob, at time.Time) string {
	const horizon = 24 * time.Hour
	opens, closes := at.Add(-horizon), at.Add(horizon)
	justBefore := at.Add(-time.Nanosecond)
	for _, j := range jobs {
		if j.schedule.Period() > 0 { // its ticks are at no fixed times
			continue
		}
		if next := j.schedule.Next(justBefore); !next.IsZero() && next.Before(closes) {
			closes = next
		}
		for t := j.schedule.Next(opens); !t.IsZero() && t.Before(at); t = j.schedule.Next(t) {
			opens = t
		}
	}
	format := func(t time.Time) string { return t.In(at.Location()).Format(time.RFC3339) }
	return fmt.Sprintf("after %s and before %s, when none of them has a tick", format(opens), format(closes))
}
