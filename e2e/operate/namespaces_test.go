package operate_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/leadcron/leadcron/e2e/internal/helm"
)

// rulesOfRelease returns the PrometheusRule that the chart makes in a namespace, as a rule file.
func rulesOfRelease(t *testing.T, namespace string) []byte {
	stream, err := helm.Run(t, "template", "billing", "image: a\nprometheusRule: {enabled: true}", "--namespace", namespace, "--show-only", "templates/monitoring.yaml")
	must(t, err)
	var rule struct{ Spec json.RawMessage }
	must(t, yaml.Unmarshal([]byte(stream), &rule))
	return rule.Spec
}

func TestTheRulesOfAReleaseAlertOnItsOwnNamespaceAlone(t *testing.T) {
	t.Parallel()
	// Both namespaces that are scraped lack a leader. Nothing is scraped in a third.
	const test = `
rule_files: [rules.json]
tests:
  - input_series:
      - {series: 'leadcron_has_leader{namespace="shop", job="billing", role="billing"}', values: 0+0x5}
      - {series: 'leadcron_has_leader{namespace="mail", job="billing", role="billing"}', values: 0+0x5}
      - {series: 'leadcron_grants_total{namespace="shop", job="billing", role="billing"}', values: 0+0x5}
      - {series: 'leadcron_grants_total{namespace="mail", job="billing", role="billing"}', values: 0+0x5}
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname=%q, namespace=%q}', value: 1}]
`
	for namespace, alert := range map[string]string{"shop": "LeadcronNoLeader", "unscraped": "LeadcronDown"} {
		dir, rules := t.TempDir(), rulesOfRelease(t, namespace)
		must(t, os.WriteFile(filepath.Join(dir, "rules.json"), rules, 0o600))
		must(t, os.WriteFile(filepath.Join(dir, "test.yaml"), fmt.Appendf(nil, test, alert, namespace), 0o600))
		if err := run(dir, needPromtool(t), "test", "rules", "test.yaml"); err != nil {
			t.Error(err)
		}
		selectors := regexp.MustCompile(`leadcron_\w+`).FindAll(rules, -1)
		if narrowed := strings.Count(string(rules), `{namespace=\"`+namespace+`\"`); narrowed != len(selectors) {
			t.Errorf("%d of %d selectors name the namespace", narrowed, len(selectors))
		}
	}
}
