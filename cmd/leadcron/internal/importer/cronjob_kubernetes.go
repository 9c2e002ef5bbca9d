package importer

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/defaults"
)

// setKubernetesJob gives the job the whole of a CronJob's JobSpec. Retries and
// deadlines stay in there, for the Job controller.
func (j *job) setKubernetesJob(c cronJob) {
	var action []entry
	if c.namespace != "" {
		action = append(action, entry{key: "namespace", value: text(escape(c.namespace))})
	} else {
		j.note("the manifest names no namespace, so its Jobs are created in leadcron's: set kubernetes.namespace if the CronJob is in another")
	}
	// The larger history limit serves, since keep is one number for both outcomes.
	if keep := max(c.spec.KeepSuccessful, c.spec.KeepFailed); keep != defaults.KeepJobs {
		action = append(action, entry{key: "keep", value: plain(strconv.FormatUint(uint64(keep), 10))})
	}
	action = append(action, entry{key: "spec", value: flattened(c.jobSpec, "", specScalar)})
	j.set("kubernetes", mapping(action))

	if c.pod().RestartPolicy == "" {
		j.note("the pod has no restartPolicy, and Kubernetes refuses such a Job: set Never or OnFailure")
	}
	lost := givenFields(c.spec.Others, c.spec.JobTemplate.Others)
	if !c.spec.JobTemplate.Metadata.isEmpty() {
		lost = append(lost, "the labels and annotations of the Job itself (those of its pods are kept)")
	}
	j.noteLost(lost)
}

var (
	// expandable matches the dollar signs that a config would not keep as they are.
	expandable = regexp.MustCompile(`\$+\{|\$\$+`)
	// loneBeforeBrace matches each "$$", and each "${" that is left.
	loneBeforeBrace = regexp.MustCompile(`\$[${]`)
	// kubectl reads YAML 1.1, in which these words are booleans.
	oldTrue  = regexp.MustCompile(`^(y|Y|yes|Yes|YES|on|On|ON)$`)
	oldFalse = regexp.MustCompile(`^(n|N|no|No|NO|off|Off|OFF)$`)
)

// specScalar returns a value of a JobSpec in the form in which a config reads it back unchanged.
func specScalar(keys string, scalar *yaml.Node) *yaml.Node {
	isPlain := scalar.Style == 0
	switch {
	case strings.HasSuffix(keys, "/command"), strings.HasSuffix(keys, "/args"): // a config expands nothing in these
		return text(scalar.Value)
	case scalar.Tag == "!!int", scalar.Tag == "!!float", scalar.Tag == "!!bool", scalar.Tag == "!!null":
		return plain(scalar.Value)
	case isPlain && oldTrue.MatchString(scalar.Value):
		return plain("true")
	case isPlain && oldFalse.MatchString(scalar.Value):
		return plain("false")
	case strings.HasSuffix(keys, "/env/value"): // a config leaves $$ to the kubelet
		return text(loneBeforeBrace.ReplaceAllStringFunc(scalar.Value, func(match string) string { return strings.Replace(match, "${", "$${", 1) }))
	}
	return text(expandable.ReplaceAllStringFunc(scalar.Value, escape))
}
