package config

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/names"
)

func (l *Leader) keys() []key {
	return []key{
		{
			name:    "enabled",
			field:   plain(&l.Enabled, booleanKind, true),
			meaning: "With `false` there is no election, and no leader-only job runs",
		},
		{
			name:    "auto-startup",
			field:   plain(&l.AutoStartup, booleanKind, true),
			meaning: "With `false` a Go program starts the election itself",
		},
		{
			name:      "role",
			field:     plain(&l.Role, textKind(readRole), ""),
			meaning:   "What the replicas compete for. Required on every backend but `file` and `memory`, since two services on one role would starve each other. On `file`, only [one service](roles.md#the-default-role) in a directory may leave it out",
			otherwise: "`" + defaults.Role + "`",
		},
		{
			name:    "roles",
			field:   field{form: listForm, show: showIfSet(&l.Roles, listKind.show)},
			meaning: "[Further roles](roles.md), which jobs may name. Up to 16 with the main one",
		},
		{
			name:    "balance",
			field:   plain(&l.Balance, booleanKind, true),
			meaning: "With `false`, several roles are not [spread evenly](roles.md#balance) over the replicas",
		},
		{
			name:    "backend",
			field:   plain(&l.Backend, wordKind("auto", "configmap", "lease", "postgres", "file", "memory"), "auto"),
			meaning: "Where lock and ledger are kept. `auto` is `configmap` in a pod or with `--kubeconfig`, else `file`",
		},
		{
			name:      "cluster",
			field:     plain(&l.Cluster, wordKind("pod", "kubeconfig"), ""),
			meaning:   "Kubernetes: [which cluster](backends.md#credentials) a pod uses for the election and for Jobs. Required if it also finds a kubeconfig for another server",
			otherwise: "the pod's",
		},
		{
			name:      "identity",
			field:     plain(&l.Identity, lineKind(objectRule.length), ""),
			meaning:   "This replica's name",
			otherwise: "the pod's name, else host name and pid",
		},
		{
			name:      "namespace",
			field:     plain(&l.Namespace, labelRule.kind(), ""),
			meaning:   "Kubernetes: where lock and ledger are kept",
			otherwise: "the pod's, else the kubeconfig context's",
		},
		{
			name:    "config-map-name",
			field:   plain(&l.ConfigMapName, objectRule.kind(), defaults.ConfigMapName),
			meaning: "Kubernetes: the ConfigMap shared with Spring Cloud Kubernetes, and the start of the Lease's default name",
		},
		{
			name:    "leader-id-prefix",
			field:   plain(&l.LeaderIDPrefix, textKind(readPrefix), defaults.LeaderIDPrefix),
			meaning: "Kubernetes: what comes before the role in that ConfigMap's key",
		},
		{
			name:      "spring-role",
			field:     plain(&l.SpringRole, springRoleRule.kind(), ""),
			meaning:   "Kubernetes: the role as that ConfigMap's key spells it, for a Spring role such as `order_api` that cannot be part of an object's name",
			otherwise: "the same as `role`",
		},
		{
			name:    "create-config-map",
			field:   plain(&l.CreateConfigMap, booleanKind, true),
			meaning: "Kubernetes: create that ConfigMap if it is missing",
		},
		{
			name:      "lease-name",
			field:     plain(&l.LeaseName, objectRule.kind(), ""),
			meaning:   "Kubernetes: the name of the Lease. If it is set, a further role's has this name, a hyphen and that role",
			otherwise: "`config-map-name`, a hyphen and `role`",
		},
		{
			name:    "lease-duration",
			field:   period(&l.LeaseDuration, defaults.LeaseDuration),
			meaning: "How long others wait for a leader that has stopped renewing. Above `renew-deadline`",
		},
		{
			name:    "renew-deadline",
			field:   period(&l.RenewDeadline, defaults.RenewDeadline),
			meaning: "How long a leader that cannot renew goes on leading. Above `retry-period`",
		},
		{
			name:    "retry-period",
			field:   period(&l.RetryPeriod, defaults.RetryPeriod),
			meaning: "The time between renewals, and between attempts after an error. Above 0",
		},
		{
			name:    "update-period",
			field:   period(&l.UpdatePeriod, defaults.UpdatePeriod),
			meaning: "A watch that is silent for this long, and a tenth more, is made anew with a fresh read. Above 0",
		},
		{
			name:    "yield-backoff",
			field:   period(&l.YieldBackoff, defaults.YieldBackoff),
			meaning: "How long a replica sits out after it yields. Above 0",
		},
		{
			name:    "require-ready",
			field:   plain(&l.RequireReady, booleanKind, true),
			meaning: "Kubernetes: a replica whose identity names a pod leads only while that pod is Ready. On `lease`, a leader rides out 15 s of unreadiness",
		},
		{
			name:      "container",
			field:     plain(&l.Container, labelRule.kind(), ""),
			meaning:   "Kubernetes: this process's container, whose end lets another replica take over early",
			otherwise: "the pod's only one",
		},
		{
			name:    "publish-failed-events",
			field:   plain(&l.PublishFailedEvents, booleanKind, false),
			meaning: "Publish `OnFailedToAcquire` to a Go program's listeners",
		},
		{
			name:    "dir",
			field:   plain(&l.Dir, directoryKind(defaults.Dir), defaults.Dir),
			meaning: "The directory of the `file` backend, relative to the config file",
		},
		{
			name:    "dsn",
			field:   plain(&l.DSN, textKind(value.text), ""),
			meaning: "The connection string of the `postgres` backend, which requires it",
		},
		{
			name:      "schema",
			field:     plain(&l.Schema, lineKind(63), ""),
			meaning:   "The schema that holds the tables of the `postgres` backend",
			otherwise: "the connection's search path",
		},
		{
			name:    "write-budget",
			field:   plain(&l.WriteBudget, byteRateKind, defaults.WriteBudget),
			meaning: "Kubernetes: the most that each role writes in a second, apart from its Lease. Ticks that have to wait are late, not missed. From `1KiB` to `1GiB`",
		},
		{
			name:    "history-retention",
			field:   period(&l.HistoryRetention, defaults.HistoryRetention),
			meaning: "How long the `postgres` backend keeps results. Above 0",
		},
		{
			name:    "history-rows",
			field:   plain(&l.HistoryRows, rowsKind, defaults.HistoryRows),
			meaning: "The most results that the `postgres` backend keeps of each role. Old successes go first. Above 0",
		},
	}
}

// nameRule is one of Kubernetes' rules for names.
type nameRule struct {
	pattern *regexp.Regexp
	length  int
	text    string
}

const dnsLabel = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`

var (
	labelRule = nameRule{regexp.MustCompile(`^` + dnsLabel + `$`), 63,
		"lower-case letters, digits and '-', with a letter or digit first and last"}
	objectRule = nameRule{regexp.MustCompile(`^` + dnsLabel + `(\.` + dnsLabel + `)*$`), 253,
		"lower-case letters, digits, '-' and '.', with a letter or digit first, last and around each '.'"}
	// A ConfigMap's key has up to 253 characters, and a role takes up to 63.
	prefixRule = nameRule{regexp.MustCompile(`^\.?[-\w][-.\w]*$`), 253 - 63,
		"letters, digits, '-', '_' and '.'"}
	springRoleRule = nameRule{regexp.MustCompile(`^[-.\w]+$`), 253, prefixRule.text}
)

// kind is a name that follows the rule.
func (rule nameRule) kind() kind[string] { return textKind(rule.read) }

func (rule nameRule) read(v value) string {
	s := v.text()
	if s != "" && (len(s) > rule.length || !rule.pattern.MatchString(s)) {
		v.fail("Kubernetes does not allow %s here: use up to %d %s", v.quote(s), rule.length, rule.text)
		return ""
	}
	return s
}

// lineKind is one line of text, of up to this many bytes.
func lineKind(length int) kind[string] {
	return textKind(func(v value) string {
		s := v.text()
		if len(s) > length || strings.ContainsFunc(s, unicode.IsControl) {
			v.fail("want one line of up to %d bytes", length)
		}
		return s
	})
}

var rowsKind = kind[int]{countKind.form, readRows, showItself[int]}

func readRows(v value) *int {
	n := v.count()
	if n != nil && *n == 0 {
		v.fail("must be above 0: leave it out for %d", defaults.HistoryRows)
	}
	return n
}

// period is a field with a duration above 0.
func period(target *time.Duration, preset time.Duration) field {
	return plain(target, positiveKind("leave it out for "+preset.String()), preset)
}

func readRole(v value) string {
	role := v.text()
	if role == "" {
		return ""
	}
	err := names.CheckRole(role)
	if err != nil && springRoleRule.pattern.MatchString(role) {
		err = fmt.Errorf("%w. If a Spring service has this role, keep its spelling in spring-role", err)
	}
	v.check(err, "a role")
	return role
}

func readPrefix(v value) string {
	if v.isSet() && v.isBlank() {
		v.fail("must not be empty: leave it out for %q", defaults.LeaderIDPrefix)
	}
	return prefixRule.read(v)
}

func readLeader(v value, l *Leader) {
	s := v.section(leaderKeys)
	s.read(l.keys())
	readRoles(s, l)
	checkBackend(s, l)
	checkTimings(s, l)
	if len(l.LeaderIDPrefix+l.SpringRole) > springRoleRule.length {
		s.first("spring-role").fail("<leader-id-prefix><spring-role> is longer than the %d characters of a ConfigMap's key", springRoleRule.length)
	}
	if l.LeaseName == "" && len(l.ConfigMapName+"-"+l.Role) > objectRule.length {
		s.first("config-map-name").fail("<config-map-name>-<role> is too long for the Lease's name: shorten it, or set lease-name")
	}
}

func checkBackend(s section, l *Leader) {
	if l.Enabled && s.get("role").isBlank() && (l.onKubernetes() || l.Backend == "postgres") {
		s.first("role", "backend").fail("the %s backend needs a role, such as the service's name: two services on a default role would starve each other", l.Backend)
	}
	if l.Enabled && s.get("dsn").isBlank() && l.Backend == "postgres" {
		s.first("dsn", "backend").fail("the postgres backend needs a dsn, such as ${DATABASE_URL}")
	}
	if l.SpringRole != "" && l.Backend != "auto" && l.Backend != "configmap" {
		s.get("spring-role").warn("it has no effect: only the configmap backend holds Spring's key")
	}
	if l.DSN != "" && l.Backend == "auto" {
		s.get("dsn").warn(`the auto backend never uses PostgreSQL: add "backend: postgres" to use it`)
	}
	if l.Backend == "postgres" {
		checkDSN(s.get("dsn"), l.DSN)
	}
}

func (l *Leader) onKubernetes() bool { return l.Backend == "configmap" || l.Backend == "lease" }

func checkTimings(s section, l *Leader) {
	// A wrong value has its own error, and leaves a default that the file does not mean.
	isMeant := func(key string) bool {
		d := s.get(key).duration()
		return d != nil && *d > 0 || s.get(key).text() == ""
	}
	if isMeant("lease-duration") && isMeant("renew-deadline") && l.LeaseDuration <= l.RenewDeadline {
		s.first("lease-duration", "renew-deadline").fail(
			"lease-duration (%v) must be above renew-deadline (%v), or two replicas could lead at once", l.LeaseDuration, l.RenewDeadline)
	}
	if isMeant("renew-deadline") && isMeant("retry-period") && l.RenewDeadline <= l.RetryPeriod {
		s.first("retry-period", "renew-deadline").fail(
			"renew-deadline (%v) must be above retry-period (%v), or a leader could not renew in time", l.RenewDeadline, l.RetryPeriod)
	}
}
