package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/leadcron/leadcron/internal/yamlfile"
)

// The names that each section knows.
var (
	topKeys        = newKeySet("at the top level", "jobs: ...", new(Config).keys())
	leaderKeys     = newKeySet(`under "leader"`, "role: billing", new(Leader).keys())
	httpKeys       = newKeySet(`under the top-level "http"`, `listen: ":8080"`, new(HTTP).keys())
	logKeys        = newKeySet(`under "log"`, "level: info", new(Log).keys())
	jobKeys        = newKeySet("in a job", `schedule: "0 6 * * *"`, new(Job).keys())
	requestKeys    = newKeySet(`under a job's "http"`, "url: http://localhost:8080/run", new(Request).keys())
	kubernetesKeys = newKeySet(`under a job's "kubernetes"`, "from-cron-job: nightly", new(KubernetesJob).keys())
	groupKeys      = newKeySet("in a group", "max-concurrent: 10", new(Group).keys())
	calendarKeys   = newKeySet("in a calendar", "dates: [2030-12-25]", new(Calendar).keys())

	allKeys = []*keySet{topKeys, leaderKeys, jobKeys, httpKeys, requestKeys, kubernetesKeys, groupKeys, calendarKeys, logKeys}
)

// synonyms leads from what other schedulers call a key, folded, to ours.
var synonyms = map[string]string{
	"cron": "schedule", "spec": "schedule", "every": "fixed-rate", "interval": "fixed-rate",
	"cmd": "command", "run": "command", "script": "command", "args": "command",
	"tz": "time-zone", "zone": "time-zone", "environment": "env",
	"cwd": "dir", "workdir": "dir", "workingdir": "dir", "suspend": "enabled", "disabled": "enabled",
	"concurrencypolicy": "overlap", "startingdeadlineseconds": "catch-up-window",
	"activedeadlineseconds": "timeout", "backofflimit": "retries", "retry": "retries", "maxretries": "retries",
	"port": "listen", "address": "listen", "addr": "listen", "dependson": "after", "concurrency": "max-concurrent", "jobtemplate": "spec",
	"exclude": "except", "calendar": "except", "start": "not-before", "end": "not-after", "until": "not-after", "ics": "file",
}

// keySet finds a section's keys in any spelling.
type keySet struct {
	// place and example are for messages.
	place, example string
	names          []string
	byFold         map[string]string
}

func newKeySet(place, example string, keys []key) *keySet {
	set := &keySet{place: place, example: example, byFold: map[string]string{}}
	for _, k := range keys {
		set.names = append(set.names, k.name)
		set.byFold[yamlfile.FoldKey(k.name)] = k.name
	}
	return set
}

// suggest says what an unknown key may have been meant to be.
func (k *keySet) suggest(unknown string) string {
	shown := shownKey(unknown)
	folded := yamlfile.FoldKey(shown)
	if head, _, dotted := strings.Cut(folded, "."); dotted && k.byFold[head] != "" {
		return fmt.Sprintf("indent the rest under %q instead of joining keys with dots", k.byFold[head])
	}
	if name, ok := k.byFold[yamlfile.FoldKey(synonyms[folded])]; ok {
		return fmt.Sprintf("did you mean %q?", name)
	}
	for _, other := range allKeys {
		if other.byFold[folded] != "" {
			return "it belongs " + other.place + ", so check its indentation"
		}
	}
	nearest, least := "", len(folded)/3+2
	for _, name := range k.names {
		if d := levenshtein.ComputeDistance(folded, yamlfile.FoldKey(name)); d < least {
			nearest, least = name, d
		}
	}
	if nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "the keys " + k.place + " are " + strings.Join(k.names, ", ")
}

var keyWord = regexp.MustCompile(`^[^ :=]{0,64}`)

// shownKey is as much of a key as a message may repeat. After a typing slip
// such as {token:abc} or {PASSWORD=abc}, the rest is a secret.
func shownKey(key string) string {
	if len(key) <= 64 && !strings.ContainsAny(key, " :=") {
		return key
	}
	if word := keyWord.FindString(key); word != key {
		return word + "…"
	}
	return key
}
