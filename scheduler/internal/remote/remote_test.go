package remote

import (
	"log/slog"
	"testing"
)

func TestRunIsRecordedOnlyOnceItIsClosed(t *testing.T) {
	term := NewTerm(t.Context(), "role", 2, slog.New(slog.DiscardHandler))
	term.Open("run")
	if term.IsRecorded("run", 1) {
		t.Error("a run with a claim counts as recorded")
	}
	term.Close("run")
	if !term.IsRecorded("run", 1) || !term.IsRecorded("run", 2) {
		t.Error("a run with a result does not count as recorded")
	}
	if term.IsRecorded("run", 3) {
		t.Error("a later term's run counts as recorded")
	}
}
