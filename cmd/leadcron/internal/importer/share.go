package importer

import (
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// maxMergeDepth keeps a chain of environments well below what a config may merge.
const maxMergeDepth = 50

// shared holds what several jobs have in common, as anchors under top-level
// keys that start with "x-".
type shared struct {
	sections []entry
	count    map[string]int // of the anchors of each kind
}

// anchor adds a section, and returns its anchor.
func (s *shared) anchor(kind string, entries []entry) string {
	s.count[kind]++
	name := kind
	if n := s.count[kind]; n > 1 {
		name += "-" + strconv.Itoa(n)
	}
	value := mapping(entries)
	value.Anchor = name
	s.sections = append(s.sections, entry{key: "x-" + name, value: value})
	return name
}

// share moves each job's zone, environment and policies into its settings, so that
// whatever jobs have in common is written once. It returns the top-level keys for that.
func share(jobs []*job) []entry {
	s := &shared{count: map[string]int{}}
	s.shareZone(jobs)
	s.shareEnvironments(jobs)
	s.sharePolicies(jobs)
	return s.sections
}

func (s *shared) shareZone(jobs []*job) {
	differ := slices.ContainsFunc(jobs, func(j *job) bool { return j.zone != jobs[0].zone })
	if len(jobs) > 1 && !differ && jobs[0].zone != "" {
		s.sections = append(s.sections, entry{key: "time-zone", value: text(jobs[0].zone)})
		return
	}
	for _, j := range jobs {
		if j.zone != "" {
			j.setPolicy("time-zone", text(j.zone))
		}
	}
}

// environment is a set of variables that one or more jobs have.
type environment struct {
	variables
	jobs []*job
	// base is an earlier environment that this one adds to, or nil.
	base   *environment
	depth  int
	isBase bool
	anchor string
}

// shareEnvironments gives an anchor to each environment that several jobs have, or
// that a later one adds to, as happens all the way down a crontab.
func (s *shared) shareEnvironments(jobs []*job) {
	for _, env := range environmentsOf(jobs) {
		entries := env.entries()
		if env.base != nil {
			entries = slices.DeleteFunc(entries, func(e entry) bool {
				inherited, ok := env.base.values[e.key]
				return ok && inherited == env.values[e.key]
			})
			entries = slices.Insert(entries, 0, merge(env.base.anchor))
		}
		var value *yaml.Node
		if len(env.jobs) > 1 || env.isBase {
			env.anchor = s.anchor("env", entries)
			value = alias(env.anchor)
		} else {
			value = mapping(entries)
		}
		for _, j := range env.jobs {
			j.setPolicy("env", value)
		}
	}
}

// environmentsOf returns the different environments in the order of first use.
func environmentsOf(jobs []*job) []*environment {
	var all []*environment
	known := map[string]*environment{}
	for _, j := range jobs {
		if len(j.env.names) == 0 {
			continue
		}
		key := fingerprint(j.env.entries())
		env := known[key]
		if env == nil {
			env = &environment{variables: j.env}
			if len(all) > 0 {
				env.buildOn(all[len(all)-1])
			}
			known[key] = env
			all = append(all, env)
		}
		env.jobs = append(env.jobs, j)
	}
	return all
}

// buildOn makes previous the base, if env has all of its variables and keeps the value of any.
func (env *environment) buildOn(previous *environment) {
	kept := 0
	for name, inherited := range previous.values {
		value, ok := env.values[name]
		if !ok {
			return
		}
		if value == inherited {
			kept++
		}
	}
	if kept > 0 && previous.depth < maxMergeDepth {
		env.base = previous
		env.depth = previous.depth + 1
		previous.isBase = true
	}
}

// sharePolicies writes the policies that all jobs have as "defaults". Jobs that
// also agree in all further ones get an anchor that adds those, if it saves them a line.
func (s *shared) sharePolicies(jobs []*job) {
	one := func(e entry) string { return fingerprint([]entry{e}) }
	having := map[string]int{}
	for _, j := range jobs {
		for _, e := range j.policies {
			having[one(e)]++
		}
	}
	isCommon := func(e entry) bool { return len(jobs) > 1 && having[one(e)] == len(jobs) }

	var defaults []entry // empty, or the key that merges them
	common := slices.DeleteFunc(slices.Clone(jobs[0].policies), func(e entry) bool { return !isCommon(e) })
	if len(common) > 0 {
		defaults = []entry{merge(s.anchor("defaults", common))}
	}
	further := map[*job][]entry{}
	alike := map[string]int{}
	for _, j := range jobs {
		further[j] = slices.DeleteFunc(j.policies, isCommon)
		alike[fingerprint(further[j])]++
	}

	anchors := map[string]string{}
	for _, j := range jobs {
		key := fingerprint(further[j])
		if alike[key] < 2 || len(defaults)+len(further[j]) < 2 || len(further[j]) == 0 {
			j.settings = slices.Concat(defaults, j.settings, further[j])
			continue
		}
		if anchors[key] == "" {
			anchors[key] = s.anchor("defaults", slices.Concat(defaults, further[j]))
		}
		j.settings = slices.Insert(j.settings, 0, merge(anchors[key]))
	}
}
