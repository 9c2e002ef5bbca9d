package importer

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/config"
)

// render writes the config, and has package config check it.
func (d *draft) render() ([]byte, error) {
	comments := d.comments
	for _, step := range d.steps {
		comments = append(comments, "# "+step)
	}
	leader, err := encodeLeader(d.leader)
	if err != nil {
		return nil, err
	}
	checkableLeader, err := encodeLeader(withoutEnv(d.leader))
	if err != nil {
		return nil, err
	}
	jobs, err := encodeJobs(d.jobs)
	if err != nil {
		return nil, err
	}
	if len(jobs) == 0 && len(leader) == 0 {
		jobs = []byte("jobs: {}\n")
	}
	head := []byte(commentLines(comments))

	_, err = config.Parse("the imported config", slices.Concat(head, checkableLeader, withStandIns(jobs, d.required)))
	if e, ok := errors.AsType[*config.FieldError](err); ok {
		// Its position is in a text that the user never sees.
		return nil, fmt.Errorf("the import would give a config that is not valid: %s", strings.TrimPrefix(e.Field+": "+e.Message, ": "))
	}
	return slices.Concat(head, leader, jobs), err
}

// withoutEnv leaves out what cannot be checked here. The role has to stay.
func withoutEnv(leader []entry) []entry {
	var known []entry
	for _, e := range leader {
		if !e.fromEnv {
			known = append(known, e)
		} else if e.key == "role" {
			known = append(known, entry{key: e.key, value: text("role")})
		}
	}
	return known
}

// withStandIns fills in the variables that are set only where the config is used.
func withStandIns(jobs []byte, required []string) []byte {
	var pairs []string
	for _, name := range required {
		pairs = append(pairs, "${"+name+"}", "stand-in")
	}
	return []byte(strings.NewReplacer(pairs...).Replace(string(jobs)))
}

func encodeLeader(leader []entry) ([]byte, error) {
	if len(leader) == 0 {
		return nil, nil
	}
	return encode(entry{key: "leader", value: mapping(leader)})
}

// encodeJobs writes what the jobs share, and then the jobs.
func encodeJobs(jobs []*job) ([]byte, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	// Encoding takes many times the memory of its text, so it goes key by key.
	var out bytes.Buffer
	for _, section := range share(jobs) {
		lines, err := encode(section)
		if err != nil {
			return nil, err
		}
		out.Write(lines)
	}
	const heading = "jobs:\n"
	out.WriteString(heading)
	for _, j := range jobs {
		comments := j.comments
		for _, note := range j.notes {
			comments = append(comments, notePrefix+note)
		}
		lines, err := encode(entry{key: "jobs", value: mapping([]entry{{key: j.name, value: mapping(j.settings), comments: comments}})})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", j.at, err)
		}
		out.Write(bytes.TrimPrefix(lines, []byte(heading)))
	}
	return out.Bytes(), nil
}

// encode writes one key of the top level.
func encode(section entry) ([]byte, error) {
	var out bytes.Buffer
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	if err := enc.Encode(mapping([]entry{section})); err != nil {
		return nil, err
	}
	err := enc.Close()
	return out.Bytes(), err
}
