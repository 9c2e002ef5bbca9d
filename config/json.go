package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/defaults"
)

// RedactedJSON returns [Config.Redacted] under the file's own keys, with all
// defaults filled in, as "leadcron validate -o json" prints it. An entry for a
// Go job shows only what it gives, since the rest comes from the code.
func (c *Config) RedactedJSON() (json.RawMessage, error) {
	shown := c.Redacted()
	shown.Leader.Role = cmp.Or(c.Leader.Role, defaults.Role)
	shown.Leader.LeaseName = cmp.Or(c.Leader.LeaseName, c.Leader.ConfigMapName+"-"+shown.Leader.Role)
	for name, job := range shown.Jobs {
		shown.Jobs[name] = job.effective(c.TimeZone)
	}
	for name, task := range shown.Tasks {
		if task.HasAction() {
			applyDefaults(task.taskKeys())
		}
		shown.Tasks[name] = task.effective(c.TimeZone)
	}
	return showAll(shown.keys()).MarshalJSON()
}

// effective fills in the defaults of a job that has an action. It changes j.Command in place.
func (j Job) effective(zone *time.Location) Job {
	j.TimeZone = cmp.Or(j.Schedule.Zone(), j.TimeZone)
	if !j.HasAction() {
		return j
	}
	j.TimeZone = cmp.Or(j.TimeZone, zone)
	if j.Delivery == atLeastOnce {
		j.presetAtLeastOnce()
	}
	applyDefaults(j.policyKeys())
	applyDefaults(j.retryKeys())
	j.completeRetries()
	if j.Command != nil {
		applyDefaults(j.Command.keys())
	}
	return j
}

func (j *Job) presetAtLeastOnce() {
	j.CatchUp = cmp.Or(j.CatchUp, defaults.AtLeastOnceCatchUp)
	j.CatchUpWindow = cmp.Or(j.CatchUpWindow, new(defaults.AtLeastOnceCatchUpWindow))
	j.Overlap = cmp.Or(j.Overlap, defaults.AtLeastOnceOverlap)
	j.OnInterrupt = cmp.Or(j.OnInterrupt, defaults.AtLeastOnceOnInterrupt)
	j.MaxReruns = cmp.Or(j.MaxReruns, new(defaults.AtLeastOnceMaxReruns))
}

// object is a JSON object that keeps its order.
type object []member

type member struct {
	name  string
	value any
}

func showAll(keys []key) object {
	o := make(object, len(keys))
	for i, k := range keys {
		o[i] = member{k.name, k.field.show()}
	}
	return o
}

// showGiven leaves out the keys that have no value.
func showGiven(keys []key) object {
	return slices.DeleteFunc(showAll(keys), func(m member) bool { return m.value == nil || m.value == "" })
}

// MarshalJSON leaves the "<", ">" and "&" of commands as they are.
func (o object) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	out.WriteByte('{')
	for i, m := range o {
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString(`"` + m.name + `":`)
		if err := encoder.Encode(m.value); err != nil {
			return nil, err
		}
	}
	out.WriteByte('}')
	var compact bytes.Buffer
	err := json.Compact(&compact, out.Bytes())
	return compact.Bytes(), err
}
