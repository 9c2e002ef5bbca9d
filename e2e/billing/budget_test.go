//go:build linux

package billing_test

import (
	"cmp"
	"encoding/json"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
)

// budget is the default of leader.write-budget, in bytes a second. It holds on a minute's average.
const budget = 100 << 10

// savings is how much of the budget a leader may have saved up.
const savings = 3 * time.Second

// write is one version of a ConfigMap, with its size in etcd.
type write struct {
	at    time.Time
	bytes int
	owner
}

// owner is zero unless the write is of the ledger's head or the history, which name their term.
type owner struct {
	record string
	term   int
}

func ownerOf(m *corev1.ConfigMap) (owner, error) {
	var value struct {
		Term  int
		Terms []struct{ Term int }
	}
	for _, record := range []string{"ledger.json", "history.json"} {
		if text, found := m.Data[record]; found {
			err := json.Unmarshal([]byte(text), &value)
			for _, t := range value.Terms {
				value.Term = max(value.Term, t.Term)
			}
			return owner{record, value.Term}, err
		}
	}
	return owner{}, nil
}

// meterWrites has the API server report each version of each ConfigMap, whoever wrote it.
// stop returns the writes, oldest first.
func meterWrites(t *testing.T, ns *cluster.Namespace) (stop func() []write) {
	watch, err := ns.Client.CoreV1().ConfigMaps(ns.Name).Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	must(t, err)
	var (
		writes     []write
		unreadable error
	)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for event := range watch.ResultChan() {
			if m, ok := event.Object.(*corev1.ConfigMap); ok {
				o, err := ownerOf(m)
				unreadable = cmp.Or(unreadable, err)
				writes = append(writes, write{time.Now(), m.Size(), o})
			}
		}
	}()
	return func() []write {
		select {
		case <-ended:
			t.Fatal("the watch on the ConfigMaps has ended early")
		default:
		}
		watch.Stop()
		<-ended
		must(t, unreadable)
		return writes
	}
}

// withoutHandovers leaves out each term's first and last write of the head and of the history, as the budget does.
func withoutHandovers(writes []write) (others []write, terms int) {
	first, last := map[owner]int{}, map[owner]int{}
	for i, w := range writes {
		if _, found := first[w.owner]; !found {
			first[w.owner] = i
		}
		last[w.owner] = i
		terms = max(terms, w.term)
	}
	for i, w := range writes {
		if w.owner == (owner{}) || i != first[w.owner] && i != last[w.owner] {
			others = append(others, w)
		}
	}
	return others, terms
}

func busiestMinute(writes []write) (most int) {
	var bytes, oldest int
	for _, w := range writes {
		bytes += w.bytes
		for ; w.at.Sub(writes[oldest].at) >= time.Minute; oldest++ {
			bytes -= writes[oldest].bytes
		}
		most = max(most, bytes)
	}
	return most
}

// wantWithinBudget counts the mailbox too, though the budget leaves out operators' requests.
func wantWithinBudget(t *testing.T, writes []write) {
	counted, terms := withoutHandovers(writes)
	if len(counted) == 0 {
		t.Fatal("nothing was written")
	}
	// A short trial does not get a whole minute's bytes.
	span := writes[len(writes)-1].at.Sub(writes[0].at)
	allowed := int(min(span+time.Duration(terms)*savings, time.Minute).Seconds() * budget)
	busiest := busiestMinute(counted)
	t.Logf("%d writes in %.0f s and %d terms: the busiest minute took %d%% of the budget, or %d%% with the terms' first and last writes",
		len(writes), span.Seconds(), terms, 100*busiest/allowed, 100*busiestMinute(writes)/allowed)
	if busiest > allowed {
		t.Errorf("%d bytes were written in a minute; want at most %d", busiest, allowed)
	}
}
