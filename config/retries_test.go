package config

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestShownPoliciesAreThoseThatApply(t *testing.T) {
	shown, err := mustParse(t, `
x-backoff: &backoff {command: x, schedule: "@daily", retries: 5, max-concurrent: 3}
x-delays: &delays {command: x, schedule: "@daily", retry-delays: [1h, 3d]}
jobs:
  own-delays: {<<: *backoff, retry-delays: 1d}
  own-count: {<<: *delays, retries: 1}
  own-backoff: {<<: *delays, retry-backoff: 1h}
  preset: {<<: *delays, delivery: at-least-once, overlap: allow}`).RedactedJSON()
	if err != nil {
		t.Fatal(err)
	}
	var c struct{ Jobs map[string]map[string]any }
	if err := json.Unmarshal(shown, &c); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"own-delays":  "[latest skip retry <nil> <nil> [24h0m0s] <nil>]",
		"own-count":   "[latest skip retry 1 5m0s <nil> <nil>]",
		"own-backoff": "[latest skip retry 2 1h0m0s <nil> <nil>]",
		"preset":      "[all allow rerun <nil> <nil> [1h0m0s 72h0m0s] <nil>]",
	} {
		var got []any
		for _, key := range []string{"catch-up", "overlap", "on-interrupt", "retries", "retry-backoff-max", "retry-delays", "max-concurrent"} {
			got = append(got, c.Jobs[name][key])
		}
		wantEqual(t, name, fmt.Sprint(got), want)
	}
}
