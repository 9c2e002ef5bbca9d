package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/internal/textfile"
)

// A container can take a variable from outside its manifest, such as from a Secret. A
// command can only get that value through leadcron's own environment. So the config
// refers to a variable there, with no default: like the pod, it does not start without it.

type containerVariable struct {
	Name, Value string
	ValueFrom   *valueSource `yaml:"valueFrom"`
}

type valueSource struct {
	Secret    *objectRef `yaml:"secretKeyRef"`
	ConfigMap *objectRef `yaml:"configMapKeyRef"`
	Field     *struct {
		Path string `yaml:"fieldPath"`
	} `yaml:"fieldRef"`
	Resource *struct{ Resource string } `yaml:"resourceFieldRef"`
}

type envFromSource struct {
	Prefix    string
	Secret    *objectRef `yaml:"secretRef"`
	ConfigMap *objectRef `yaml:"configMapRef"`
}

type objectRef struct {
	Name, Key string
	Optional  bool
}

// outsideVariable is a container's variable whose value the manifest does not have.
type outsideVariable struct {
	name string
	// origin says in words where the value is. Equal origins have equal values.
	origin string
	// longName is for leadcron's environment, if name cannot serve there.
	longName string
	optional bool
}

func (c cronJob) describe(kind string, ref *objectRef) string {
	return fmt.Sprintf("the %s %s", kind, strings.TrimPrefix(c.namespace+"/"+ref.Name, "/"))
}

// valueFrom describes a variable that has a ValueFrom.
func (c cronJob) valueFrom(v containerVariable) outsideVariable {
	fromKey := func(kind string, ref *objectRef) outsideVariable {
		return outsideVariable{v.Name, "the key " + ref.Key + " of " + c.describe(kind, ref), ref.Name + "_" + ref.Key, ref.Optional}
	}
	own := outsideVariable{name: v.Name, origin: "a source in the pod of " + c.name, longName: c.name + "_" + v.Name}
	switch from := v.ValueFrom; {
	case from.Secret != nil:
		return fromKey("Secret", from.Secret)
	case from.ConfigMap != nil:
		return fromKey("ConfigMap", from.ConfigMap)
	case from.Field != nil:
		own.origin = "the field " + from.Field.Path + " of the Job's pod"
		own.longName = "pod_" + from.Field.Path
	case from.Resource != nil:
		own.origin = "the " + from.Resource.Resource + " of the container of " + c.name
	}
	return own
}

// envFromOrigin names the objects of the first container's envFrom, or is empty.
func (c cronJob) envFromOrigin() string {
	var origins []string
	for _, from := range c.pod().Containers[0].EnvFrom {
		var origin string
		switch {
		case from.Secret != nil:
			origin = c.describe("Secret", from.Secret)
		case from.ConfigMap != nil:
			origin = c.describe("ConfigMap", from.ConfigMap)
		default:
			continue
		}
		if from.Prefix != "" {
			origin += " with the prefix " + from.Prefix
		}
		origins = append(origins, origin)
	}
	return strings.Join(origins, " and ")
}

var (
	upperCaseReference = regexp.MustCompile(`\$\$|\$\(([A-Z_][A-Z0-9_]*)\)`)
	serviceVariable    = regexp.MustCompile(`_SERVICE_(HOST|PORT)`)
	portableName       = regexp.MustCompile(`^[A-Za-z_]\w{0,100}$`)
	notInVariable      = regexp.MustCompile(`\W+`)
	// inEveryProcess are set in leadcron's environment already, to values of its own.
	inEveryProcess = strings.Fields("HOME HOSTNAME PATH PWD SHELL TZ USER KUBECONFIG POD_NAME POD_NAMESPACE")
)

// outsideVariables returns those of the first container: each with a valueFrom, and
// each $(NAME) that only envFrom or a Service can have defined.
func (c cronJob) outsideVariables() []outsideVariable {
	if len(c.pod().Containers) == 0 {
		return nil
	}
	first := c.pod().Containers[0]
	var found []outsideVariable
	texts := slices.Concat(first.Command, first.Args)
	seen := map[string]bool{}
	for _, v := range first.Env {
		seen[v.Name] = true
		texts = append(texts, v.Value)
		if v.ValueFrom != nil {
			found = append(found, c.valueFrom(v))
		}
	}
	envFrom := c.envFromOrigin()
	for _, m := range upperCaseReference.FindAllStringSubmatch(strings.Join(texts, " "), -1) {
		name := m[1]
		switch {
		case name == "" || seen[name]:
		case serviceVariable.MatchString(name):
			found = append(found, outsideVariable{name: name, origin: "a Service beside the Job's pod", longName: name})
		case envFrom != "":
			found = append(found, outsideVariable{name: name, origin: envFrom, longName: c.name + "_" + name})
		}
		seen[name] = true
	}
	return found
}

// outsideNames gives each outside variable its name in leadcron's environment.
type outsideNames map[outsideVariable]string

// nameOutsideVariables keeps a variable's own name unless that stands for two values.
// Then it takes the long name, and adds a digest if that does too.
func nameOutsideVariables(cronJobs []cronJob) outsideNames {
	names := outsideNames{}
	for _, c := range cronJobs {
		for _, v := range c.outsideVariables() {
			names[v] = v.name
		}
	}
	long := func(v outsideVariable) string {
		name := strings.ToUpper(notInVariable.ReplaceAllString(v.longName, "_"))
		if !portableName.MatchString(name) {
			name = "V_" + name[:min(len(name), 90)]
		}
		return name
	}
	withDigest := func(v outsideVariable) string { return long(v) + "_" + strings.ToUpper(digest(v.origin)) }
	for _, rename := range []func(outsideVariable) string{long, withDigest} {
		origin, ambiguous := map[string]string{}, map[string]bool{}
		for v, name := range names {
			other, taken := origin[name]
			ambiguous[name] = ambiguous[name] || taken && other != v.origin
			origin[name] = v.origin
		}
		for v, name := range names {
			if ambiguous[name] || !portableName.MatchString(name) || slices.Contains(inEveryProcess, name) {
				names[v] = rename(v)
			}
		}
	}
	return names
}

// setContainerEnv gives the job the first container's variables, and returns
// them for the references in its command.
func (d *draft) setContainerEnv(j *job, c cronJob, names outsideNames) *references {
	first := c.pod().Containers[0]
	refs := &references{values: map[string]string{}}
	define := func(name, value string) {
		refs.values[name] = value
		j.env.set(name, value)
	}
	defineOutside := func(v outsideVariable) {
		if v.optional {
			j.note("%s came from %s, if that existed: set %s for leadcron, or it is empty", v.name, v.origin, names[v])
			define(v.name, "${"+names[v]+":-}")
			return
		}
		j.note("%s came from %s: set %s for leadcron, which refuses this config without it", v.name, v.origin, names[v])
		d.required = append(d.required, names[v])
		define(v.name, "${"+names[v]+"}")
	}

	declared := map[string]bool{}
	for _, v := range first.Env {
		declared[v.Name] = true
	}
	for _, v := range c.outsideVariables() {
		if !declared[v.name] {
			defineOutside(v)
		}
	}
	for _, v := range first.Env {
		if v.ValueFrom != nil {
			defineOutside(c.valueFrom(v))
		} else {
			define(v.Name, refs.expand(v.Value))
		}
	}
	if origin := c.envFromOrigin(); origin != "" {
		j.note("envFrom is not carried over, so the variables of %s are unset: add those that it needs to env. All commands inherit leadcron's own", origin)
	}
	return refs
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)|\$`)

// references expands $(NAME) and $$ as the kubelet does.
type references struct {
	values map[string]string // in the config's syntax
	size   int
}

// expand returns s in the config's syntax.
func (r *references) expand(s string) string {
	return reference.ReplaceAllStringFunc(s, func(ref string) string {
		if len(ref) < len("$()") {
			return escape("$")
		}
		value, ok := r.values[ref[2:len(ref)-1]]
		if !ok {
			return escape(ref)
		}
		r.size += len(value)
		if r.size > textfile.MaxBytes {
			return ""
		}
		return value
	})
}
