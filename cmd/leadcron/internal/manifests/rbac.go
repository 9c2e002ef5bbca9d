package manifests

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/backend"
)

const rbacGroup = "rbac.authorization.k8s.io"

type rule struct {
	APIGroups     []string `yaml:"apiGroups,flow"`
	Resources     []string `yaml:"resources,flow"`
	ResourceNames []string `yaml:"resourceNames,flow,omitempty"`
	Verbs         []string `yaml:"verbs,flow"`
}

func allow(group, resource string, names []string, verbs ...string) rule {
	return rule{[]string{group}, []string{resource}, names, verbs}
}

// rbac returns a Role and its binding for each namespace in which the pods need rights.
func (d deployment) rbac() (objects []object) {
	rules := map[string][]rule{}
	if d.electsThroughAPI() {
		d.addElectionRules(rules)
	}
	d.addJobRules(rules)
	if own := rules[d.Namespace]; own != nil {
		objects = d.grant(d.Namespace, d.Name, own)
	}
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		if namespace != d.Namespace { // services from several namespaces may have one name
			objects = append(objects, d.grant(namespace, d.Name+"."+d.Namespace, rules[namespace])...)
		}
	}
	return objects
}

// kubernetesJobs returns the config's jobs and tasks whose action is of that kind.
func (d deployment) kubernetesJobs() []config.Job {
	all := slices.AppendSeq(slices.Collect(maps.Values(d.config.Jobs)), maps.Values(d.config.Tasks))
	return slices.DeleteFunc(all, func(j config.Job) bool { return j.Kubernetes == nil })
}

// addJobRules adds nothing unless the config has a Kubernetes Job, since whoever may
// create Jobs can read the namespace's Secrets.
func (d deployment) addJobRules(rules map[string][]rule) {
	cronJobs, keepsOutput := map[string][]string{}, map[string]bool{}
	for _, job := range d.kubernetesJobs() {
		namespace := cmp.Or(job.Kubernetes.Namespace, d.Namespace)
		cronJobs[namespace] = append(cronJobs[namespace], job.Kubernetes.FromCronJob)
		if d.config.KeepOutput && (job.KeepOutput == nil || *job.KeepOutput) {
			keepsOutput[namespace] = true
		}
	}
	for namespace, names := range cronJobs {
		rules[namespace] = append(rules[namespace],
			allow("batch", "jobs", nil, "create", "get", "list", "watch", "patch", "delete"),
			allow("", "pods", nil, "list", "watch"),
			allow("", "events", nil, "list", "watch"),
		)
		if keepsOutput[namespace] {
			rules[namespace] = append(rules[namespace], allow("", "pods/log", nil, "get"))
		}
		slices.Sort(names)
		names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
		if len(names) > 0 {
			rules[namespace] = append(rules[namespace], allow("batch", "cronjobs", names, "get"))
		}
	}
}

func (d deployment) addElectionRules(rules map[string][]rule) {
	// Kubernetes cannot narrow "create" by name, and pods' names are not known.
	election := []rule{
		allow("coordination.k8s.io", "leases", d.leases(), "get", "list", "watch", "update"),
		allow("coordination.k8s.io", "leases", nil, "create"),
		allow("", "configmaps", d.configMaps(), "get", "list", "watch", "update"),
		allow("", "configmaps", nil, "create"),
	}
	if d.config.Leader.Roles != nil { // one watch for all roles cannot name its objects
		election = append(election, allow("coordination.k8s.io", "leases", nil, "list", "watch"), allow("", "configmaps", nil, "list", "watch"))
	}
	pods := []rule{
		allow("", "pods", nil, "get", "list", "watch"),
		allow("", "events", nil, "create"),
	}
	namespace := cmp.Or(d.config.Leader.Namespace, d.Namespace)
	rules[namespace] = election
	rules[d.Namespace] = append(rules[d.Namespace], pods...)
}

func (d deployment) grant(namespace, name string, rules []rule) []object {
	subject := fields{"kind": "ServiceAccount", "name": d.Name}
	if d.Namespace != "" { // otherwise it is the binding's
		subject["namespace"] = d.Namespace
	}
	meta := metadata{Name: name, Namespace: namespace, Labels: d.labels()}
	return []object{
		{rbacGroup + "/v1", "Role", meta, fields{"rules": rules}},
		{rbacGroup + "/v1", "RoleBinding", meta, fields{
			"roleRef":  fields{"apiGroup": rbacGroup, "kind": "Role", "name": name},
			"subjects": []fields{subject},
		}},
	}
}

// leases has each role's.
func (d deployment) leases() []string {
	l := d.config.Leader
	names := []string{cmp.Or(l.LeaseName, l.ConfigMapName+"-"+l.Role)}
	for _, role := range l.AllRoles()[1:] {
		names = append(names, cmp.Or(l.LeaseName, l.ConfigMapName)+"-"+role)
	}
	return names
}

// configMaps names those that the election writes.
func (d deployment) configMaps() (names []string) {
	for _, lease := range d.leases() {
		names = append(names, lease+"-ledger", lease+"-history", lease+"-mailbox")
		for i := range backend.ShardCount {
			names = append(names, fmt.Sprintf("%s-base-%02d", lease, i))
		}
	}
	if d.config.Leader.Backend == "lease" {
		return names
	}
	return append([]string{d.config.Leader.ConfigMapName}, names...)
}
