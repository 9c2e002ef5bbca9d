package config

import (
	"strings"
	"testing"
)

func TestMistakesInTasksGroupsAndFollowUpsNameTheirCause(t *testing.T) {
	const containers = "template: {spec: {containers: [{name: a, image: b}]}}"
	for text, cause := range map[string]string{
		"tasks: {a: {command: x, schedule: '@daily'}}":                         "schedule",
		"groups: {db: {max-concurrent: 0}}":                                    "above 0",
		"tasks: {a: {command: x, max-concurrent: 0}}":                          "above 0",
		job("max-concurrent: 5"):                                               "only a task",
		job("leader-only: false", "delivery: at-least-once"):                   "needs the ledger",
		job("leader-only: false", "on-stuck: page"):                            "needs the ledger",
		job("retries: 2", "retry-delays: [1h]"):                                "retry-delays or retries, not both",
		job("retry-delays: [1h, soon]"):                                        `duration "soon"`,
		job("retry-backoff: 1h", "retry-backoff-max: 1m"):                      "below retry-backoff, which is 1h",
		job("command: x", "retry-backoff-max: 10ms"):                           "below retry-backoff, which is 1s",
		"groups: {db: {}}":                                                     "max-concurrent",
		"jobs: {a: {after: b, command: x}, b: {after: a, command: x}}":         "after",
		job("after: b", "schedule: '@daily'"):                                  "after",
		job("after: [b, c]"):                                                   "can follow only one job",
		job("command: x", "kubernetes: {from-cron-job: a}"):                    "kubernetes",
		job("kubernetes: {}"):                                                  "from-cron-job",
		job("kubernetes: {from-cron-job: a, spec: {" + containers + "}}"):      "from-cron-job",
		job("kubernetes: {spec: {backofLimit: 0, " + containers + "}}"):        "backofLimit",
		job("kubernetes: {spec: {template: {spec: {restartPolicy: Never}}}}"):  "containers",
		job("kubernetes: {spec: {backoffLimit: several, " + containers + "}}"): "backoffLimit",
		job("leader-only: false", "kubernetes: {spec: {"+containers+"}}"):      "leader",
	} {
		if found := mistakes(t, text); len(found) == 0 || !strings.Contains(found[0].Error(), cause) {
			t.Errorf("%s\ngives %v, want %q", text, found, cause)
		}
	}
}
