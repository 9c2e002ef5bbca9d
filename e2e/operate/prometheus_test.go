package operate_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// target is the labels that Prometheus adds to what it scrapes.
type target struct{ job, instance string }

// recording is what a Prometheus would have stored of some scrapes.
type recording struct {
	interval time.Duration
	rounds   int
	// role is the one that alerts are expected for.
	role string
	// samples holds each series' values by round.
	samples map[string]map[int]string
}

func newRecording(interval time.Duration) *recording {
	return &recording{interval: interval, role: name, samples: map[string]map[int]string{}}
}

var sampleLine = regexp.MustCompile(`(?m)^(leadcron_\w+)\{(.*)\} (\S+)$`)

// add stores one round of scrapes. A target that is left out is down or gone;
// no "up" series tells the rules which.
func (r *recording) add(scrapes map[target]string) {
	for from, text := range scrapes {
		for _, line := range sampleLine.FindAllStringSubmatch(text, -1) {
			name, labels, value := line[1], line[2], line[3]
			if strings.HasSuffix(name, "_bucket") { // no rule reads them, and they are most of a scrape
				continue
			}
			series := fmt.Sprintf(`%s{%s,namespace="shop",job=%q,instance=%q}`, name, labels, from.job, from.instance)
			if r.samples[series] == nil {
				r.samples[series] = map[int]string{}
			}
			r.samples[series][r.rounds] = value
		}
	}
	r.rounds++
}

func (r *recording) end() time.Duration { return time.Duration(r.rounds-1) * r.interval }

// values writes a series in promtool's notation.
func (r *recording) values(series string) string {
	values := make([]string, r.rounds)
	for round := range values {
		samples := r.samples[series]
		switch {
		case samples[round] != "":
			values[round] = samples[round]
		case samples[round-1] != "":
			values[round] = "stale"
		default:
			values[round] = "_"
		}
	}
	return strings.Join(values, " ")
}

// wantFiring requires that at the end the alerts in want fire, all for the
// service billing, and that no others do but those in tolerated.
func (r *recording) wantFiring(t *testing.T, want, tolerated []string) {
	t.Helper()
	var labels []string
	for _, alert := range want {
		labels = append(labels, fmt.Sprintf(`{alertname=%q, job="billing", role=%q}`, alert, r.role))
	}
	r.wantAtEnd(t, fmt.Sprintf(`group by (alertname, job, role) (ALERTS{alertstate="firing", alertname!~%q})`, strings.Join(tolerated, "|")), labels)
}

// wantNoneEverFired looks at the whole recording.
func (r *recording) wantNoneEverFired(t *testing.T) {
	t.Helper()
	r.wantAtEnd(t, fmt.Sprintf(`max_over_time(ALERTS{alertstate="firing"}[%.0fs])`, r.end().Seconds()), nil)
}

// wantAtEnd has promtool run the shipped rules over the recording. The query must
// then give the value 1 for each set of labels, and nothing else.
func (r *recording) wantAtEnd(t *testing.T, query string, labels []string) {
	t.Helper()
	type object = map[string]any
	var input, want []object
	for _, series := range slices.Sorted(maps.Keys(r.samples)) {
		input = append(input, object{"series": series, "values": r.values(series)})
	}
	if len(input) == 0 {
		t.Fatal("nothing was scraped")
	}
	for _, set := range labels {
		want = append(want, object{"labels": set, "value": 1})
	}
	rules, err := filepath.Abs("../../deploy/alerts.yaml")
	must(t, err)
	seconds := func(d time.Duration) string { return fmt.Sprintf("%.0fs", d.Seconds()) }
	file, err := json.Marshal(object{
		"rule_files": []string{rules}, "evaluation_interval": seconds(r.interval),
		"tests": []object{{
			"interval": seconds(r.interval), "input_series": input,
			"promql_expr_test": []object{{"expr": query, "eval_time": seconds(r.end()), "exp_samples": want}},
		}},
	})
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "test.yaml"), file, 0o600))
	if err := run(dir, needPromtool(t), "test", "rules", "test.yaml"); err != nil {
		t.Error(err)
	}
}
