package jobstate

import (
	"encoding/json"
	"testing"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

func TestAStoredResultIsFinalUnlessItSaysRerun(t *testing.T) {
	const common = `{"job":"j","tick":"2030-01-01T00:00:00Z","outcome":"interrupted","identity":"a","term":2`
	for stored, final := range map[string]bool{common + `}`: true, common + `,"rerun":true,"printed":true}`: false} {
		var r Result
		if err := json.Unmarshal([]byte(stored), &r); err != nil {
			t.Fatal(err)
		}
		if r.Final != final || r.Printed == final || r.Outcome != jobtype.Interrupted {
			t.Errorf("%s reads as %+v", stored, r)
		}
		r.Role, r.Output, r.HandedOver, r.GivenUp = "role", "text", true, true
		if again, err := json.Marshal(r); err != nil || string(again) != stored {
			t.Errorf("%s is stored again as %s, with the error %v", stored, again, err)
		}
	}
}
