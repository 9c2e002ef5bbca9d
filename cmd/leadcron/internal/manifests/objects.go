package manifests

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

const (
	configDir  = "/etc/leadcron"
	configName = "leadcron.yaml"
	port       = 8080
	// user is the one of the image that `make image` builds.
	user = 65532
	// stopSeconds is what a pod gets beyond shutdown-grace, to end the runs that
	// are left, settle the ledger and release the lock.
	stopSeconds = 20
)

// fields is a YAML mapping. The API's own types would print empty statuses and
// link three more API groups into the daemon; the tests decode into them.
type fields = map[string]any

type object struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Metadata   metadata `yaml:"metadata"`
	Body       fields   `yaml:",inline"`
}

type metadata struct {
	Name      string            `yaml:"name,omitempty"`
	Namespace string            `yaml:"namespace,omitempty"`
	Labels    map[string]string `yaml:"labels"`
}

func (d deployment) labels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": "leadcron", "app.kubernetes.io/instance": d.Name}
}

// objects come in the order in which they are needed.
func (d deployment) objects() []object {
	meta := metadata{Name: d.Name, Namespace: d.Namespace, Labels: d.labels()}
	selector := fields{"matchLabels": d.labels()}
	return slices.Concat([]object{{"v1", "ServiceAccount", meta, nil}}, d.rbac(), []object{
		{"v1", "ConfigMap", meta, d.config.content()},
		{"apps/v1", "Deployment", meta, fields{"spec": fields{
			"replicas": 2,
			// A new pod is ready before an old one goes, so that the role moves once.
			// Without the type, each kubectl apply reports a change.
			"strategy": fields{"type": "RollingUpdate", "rollingUpdate": fields{"maxUnavailable": 0}},
			"selector": selector,
			"template": fields{"metadata": metadata{Labels: d.labels()}, "spec": d.pod(selector)},
		}}},
		{"v1", "Service", meta, fields{"spec": fields{
			"selector": d.labels(),
			"ports":    []fields{{"name": "http", "port": port, "targetPort": "http"}},
		}}},
		{"policy/v1", "PodDisruptionBudget", meta, fields{"spec": fields{
			"selector":                   selector,
			"maxUnavailable":             1,
			"unhealthyPodEvictionPolicy": "AlwaysAllow",
		}}},
	})
}

func (d deployment) pod(selector fields) fields {
	return fields{
		"serviceAccountName":            d.Name,
		"automountServiceAccountToken":  d.usesAPI(),
		"enableServiceLinks":            false, // a Service called leadcron would add LEADCRON_* variables
		"terminationGracePeriodSeconds": int64(math.Ceil(d.config.ShutdownGrace.Seconds())) + stopSeconds,
		"securityContext":               d.podSecurity(),
		"topologySpreadConstraints": []fields{{
			"labelSelector":     selector,
			"topologyKey":       "kubernetes.io/hostname",
			"maxSkew":           1,
			"whenUnsatisfiable": "ScheduleAnyway",
		}},
		"containers": []fields{d.container()},
		"volumes": []fields{
			{"name": "config", "configMap": d.config.volumeSource(d.Name)},
			{"name": "tmp", "emptyDir": fields{}},
		},
	}
}

func (d deployment) podSecurity() fields {
	security := fields{"runAsNonRoot": true, "seccompProfile": fields{"type": "RuntimeDefault"}}
	if !d.AnyUser {
		security["runAsUser"], security["runAsGroup"] = user, user
	}
	return security
}

func (d deployment) container() fields {
	fromPod := func(name, path string) fields {
		return fields{"name": name, "valueFrom": fields{"fieldRef": fields{"fieldPath": path}}}
	}
	probe := func(path string, period, failures int) fields {
		return fields{"httpGet": fields{"path": path, "port": "http"}, "periodSeconds": period, "timeoutSeconds": 2, "failureThreshold": failures}
	}
	return fields{
		"name":    cmp.Or(d.config.Leader.Container, "leadcron"),
		"image":   d.Image,
		"command": []string{"leadcron"},
		"args":    []string{"run", "-c", configDir + "/" + configName, "--listen", ":" + strconv.Itoa(port)},
		// So that kubectl exec needs no -c to run leadcron status.
		"workingDir": configDir,
		"env": []fields{
			fromPod("POD_NAME", "metadata.name"),
			fromPod("POD_NAMESPACE", "metadata.namespace"),
			{"name": "LEADCRON_TOKEN", "valueFrom": fields{"secretKeyRef": fields{"name": d.Name, "key": "LEADCRON_TOKEN", "optional": true}}},
		},
		// The Secret's other keys fill the config's other variables.
		"envFrom":        []fields{{"secretRef": fields{"name": d.Name, "optional": true}}},
		"ports":          []fields{{"name": "http", "containerPort": port}},
		"livenessProbe":  probe("/healthz", 10, 6),
		"readinessProbe": probe("/readyz", 3, 3),
		// Commands run in this container, so only their owner can set a limit.
		"resources": fields{"requests": fields{"cpu": "10m", "memory": "64Mi"}},
		"securityContext": fields{
			"allowPrivilegeEscalation": false,
			"readOnlyRootFilesystem":   true,
			"capabilities":             fields{"drop": []string{"ALL"}},
		},
		// A file that is mounted by subPath would never change.
		"volumeMounts": []fields{
			{"name": "config", "mountPath": configDir, "readOnly": true},
			{"name": "tmp", "mountPath": "/tmp"},
		},
	}
}
