package importer

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/textfile"
	"github.com/leadcron/leadcron/internal/yamlfile"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

const (
	maxJobs   = 10_000
	maxErrors = 20
)

// draft is the config being written, and what there is to say about it.
type draft struct {
	opts         Options
	severalFiles bool

	// CronJobs and Spring's files depend on each other, so they wait here until
	// all files are read.
	cronJobs                     []cronJob
	springFiles                  []springFile
	sawManifest, sawCrontabEntry bool

	leader []entry
	jobs   []*job
	// required names the variables that must be set where the config is used.
	required []string

	comments []string // the lines at the top of the config, each with its #
	warnings []string
	steps    []string
	advised  []string
	errs     []error

	load        decoderLoad // of the YAML files so far
	size, nodes int         // of the jobs so far, as if they shared nothing
	overLimit   bool
}

// place is a line of a file, or the whole file if line is 0.
type place struct {
	file string
	line int
}

func (p place) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

// job is an entry under "jobs" in the making.
type job struct {
	at place
	// name is a wish until nameJobs has run.
	name string
	// qualifiers are words that can tell the job from others of its name, best first.
	qualifiers []string
	// named says that the source gave the name, so that a change is worth a note.
	named bool

	// settings are the job's own. policies are those that other jobs may share.
	settings, policies []entry
	zone               string
	env                variables

	comments []string // the source's, each with its #
	notes    []string
}

func (j *job) set(key string, value *yaml.Node) {
	j.settings = append(j.settings, entry{key: key, value: value})
}

func (j *job) setPolicy(key string, value *yaml.Node) {
	j.policies = append(j.policies, entry{key: key, value: value})
}

func (j *job) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(j.notes, text) {
		j.notes = append(j.notes, text)
	}
}

func (j *job) noteWarnings(s schedule.Schedule) {
	for _, warning := range s.Warnings() {
		j.note("%s", warning)
	}
}

// notePrefix tells the import's comments from those of the source.
const notePrefix = "# import: "

// note reports something about a place, as a warning and as a comment.
func (d *draft) note(at place, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	warning := at.String() + ": " + text
	d.warnings = append(d.warnings, warning)
	if d.severalFiles {
		text = warning
	}
	d.comments = append(d.comments, notePrefix+text)
}

// advise is note for what holds of a whole format. It says each text once.
func (d *draft) advise(at place, text string) {
	if slices.Contains(d.advised, text) {
		return
	}
	d.advised = append(d.advised, text)
	d.warnings = append(d.warnings, at.file+": "+text)
	d.comments = append(d.comments, notePrefix+text)
}

func (d *draft) fail(at place, format string, args ...any) {
	if !d.givenUp() {
		d.errs = append(d.errs, fmt.Errorf("%s: %w", at, fmt.Errorf(format, args...)))
	}
}

// giveUp reports a limit that the config would pass, and ends the reading.
func (d *draft) giveUp(at place, format string, args ...any) {
	d.fail(at, format, args...)
	d.overLimit = true
}

// givenUp reports whether there is no point in reading on.
func (d *draft) givenUp() bool {
	return len(d.errs) >= maxErrors || d.overLimit
}

func (d *draft) add(j *job) {
	d.jobs = append(d.jobs, j)
	nodes, size := measure(mapping(slices.Concat(j.settings, j.policies, j.env.entries())))
	d.nodes += nodes
	d.size += size
	switch {
	case len(d.jobs) > maxJobs:
		d.giveUp(j.at, "there are more jobs than the limit of %d", maxJobs)
	case d.size > textfile.MaxBytes:
		d.giveUp(j.at, "the jobs with their variables would be larger than the limit of 16 MiB")
	case d.nodes > yamlfile.MaxNodes:
		d.giveUp(j.at, "the jobs would have more than the limit of %d keys, values and list items", yamlfile.MaxNodes)
	}
}

// gatherJobNotes turns the notes of the named jobs into warnings. A note that
// several jobs have is given once, and moves to the top of the config.
func (d *draft) gatherJobNotes() {
	having := map[string][]string{}
	for _, j := range d.jobs {
		for _, text := range j.notes {
			having[text] = append(having[text], j.name)
		}
	}
	for _, j := range d.jobs {
		var own []string
		for _, text := range j.notes {
			names := having[text]
			if len(names) == 1 {
				own = append(own, text)
				d.warnings = append(d.warnings, fmt.Sprintf("%s: job %q: %s", j.at, j.name, text))
				continue
			}
			if names[0] != j.name {
				continue
			}
			subject := "each of the jobs " + strings.Join(names, ", ")
			if len(names) == len(d.jobs) {
				subject = "every job"
			}
			d.warnings = append(d.warnings, fmt.Sprintf("%s: %s: %s", j.at, subject, text))
			d.comments = append(d.comments, notePrefix+subject+": "+text)
		}
		j.notes = own
	}
}
