package config

import (
	"encoding/json"
	"errors"
	"os"
	"strconv"

	"go.yaml.in/yaml/v3"
	batchv1 "k8s.io/api/batch/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/leadcron/leadcron/internal/defaults"
)

// maxSpecDepth is deeper than any JobSpec, and ends an alias that holds itself.
const maxSpecDepth = 32

func (k *KubernetesJob) keys() []key {
	return []key{
		{
			name:    "spec",
			field:   field{form: form{name: "JobSpec"}, read: k.readSpec, show: showIfSet(&k.Spec, showItself)},
			meaning: "A batch/v1 JobSpec, as under a Job's `spec`. Variables are filled in, except in a `command` and in `args`. A `${file:PATH}` is refused: use `secretKeyRef`",
		},
		{
			name:    "from-cron-job",
			field:   plain(&k.FromCronJob, objectRule.kind(), ""),
			meaning: "In place of `spec`: the CronJob whose template is read for each run. Suspend it, or both will start Jobs",
		},
		{
			name:      "namespace",
			field:     plain(&k.Namespace, labelRule.kind(), ""),
			meaning:   "Where the Jobs are created, and where that CronJob is",
			otherwise: "the pod's, else the kubeconfig context's",
		},
		{
			name:    "keep",
			field:   plain(&k.Keep, countKind, defaults.KeepJobs),
			meaning: "How many finished Jobs stay: that many that succeeded, and that many others. The cluster deletes them after 30 days, or by their TTL",
		},
	}
}

func readKubernetes(v value) *KubernetesJob {
	s := v.section(kubernetesKeys)
	if s.oneOf("spec", "from-cron-job") == "" && s.isMapping() {
		s.fail("it needs a spec or a from-cron-job")
	}
	if name := s.get("from-cron-job"); name.isSet() && name.isBlank() {
		name.fail("the CronJob's name is empty")
	}
	k := &KubernetesJob{}
	keys := k.keys()
	applyDefaults(keys)
	s.read(keys)
	return k
}

func (k *KubernetesJob) readSpec(v value) {
	if !v.is(yaml.MappingNode, "want keys and values, such as template: ...") {
		return
	}
	data, err := json.Marshal(v.specValue(0, specField))
	if !v.check(err, "a JobSpec") {
		return
	}
	k.Spec = &batchv1.JobSpec{}
	unknownFields, err := strictjson.UnmarshalStrict(data, k.Spec)
	if err != nil {
		v.fail("this is not a JobSpec: %.400s", err)
		return
	}
	for _, err := range unknownFields {
		v.fail("%.200s: want what stands under a Job's spec, in Kubernetes' own spelling", err)
	}
	if len(unknownFields) == 0 && len(k.Spec.Template.Spec.Containers) == 0 {
		v.fail("the spec has no template.spec.containers")
	}
}

// specPart says how the variables in a part of a JobSpec are filled in.
type specPart int

const (
	specField specPart = iota
	// specCommand is a command or its arguments, whose variables are left to the container's shell and to the kubelet.
	specCommand
	// specEnv is a container's list of variables, and specEnvValue the value of one.
	specEnv
	specEnvValue
)

// child returns the kind of the part under a key.
func (p specPart) child(key string) specPart {
	switch {
	case key == "command", key == "args":
		return specCommand
	case key == "env":
		return specEnv
	case key == "value" && p == specEnv:
		return specEnvValue
	}
	return specField
}

var errFileInSpec = errors.New("a file's text would stand in each Job and its pods, for all who may read those: " +
	"put it in a Secret, and give the container valueFrom.secretKeyRef or a volume")

// specValue returns a part of a JobSpec as JSON has it.
func (v value) specValue(depth int, part specPart) any {
	switch {
	case !v.isSet() || !v.spend(nodeCost):
		return nil
	case depth == maxSpecDepth:
		v.p.stop(v.note("the spec is nested more than %d deep", maxSpecDepth))
		return nil
	case v.node.Kind == yaml.MappingNode:
		fields := map[string]any{}
		for _, e := range v.entries(exact, "name: value") {
			fields[e.name] = e.value.specValue(depth+1, part.child(e.name))
		}
		return fields
	case v.node.Kind == yaml.SequenceNode:
		items := make([]any, len(v.node.Content))
		for i, node := range v.node.Content {
			items[i] = v.child(strconv.Itoa(i), node).specValue(depth+1, part)
		}
		return items
	case part == specCommand:
		text, _ := v.literal()
		return text
	case v.node.Tag == "!!int", v.node.Tag == "!!float", v.node.Tag == "!!bool":
		var scalar any
		v.check(v.node.Decode(&scalar), "a number")
		return scalar
	}
	v.holdsSecrets = part == specEnvValue
	noFile := func(string) (string, error) { return "", errFileInSpec }
	text, _ := v.expandedFrom(sources{variable: os.LookupEnv, file: noFile, forKubelet: part == specEnvValue})
	return text
}
