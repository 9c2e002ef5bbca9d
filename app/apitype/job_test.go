package apitype_test

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"testing"
	"time"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

func encode(t *testing.T, given apitype.Job) jobtype.EncodedSpec {
	t.Helper()
	given.Name, given.Task = "a", "mail"
	spec, err := given.Spec(time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := spec.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestStoredJobKeepsItsZoneAndCanBePutAsItIsShown(t *testing.T) {
	for _, given := range []apitype.Job{
		{At: "2030-01-31T09:00"},
		{Schedule: "-"},
		{Schedule: "@every 1h"},
		{Schedule: "0 9 * * *"},
		{Schedules: []string{"TZ=UTC 0 6 * * *", "0 9 * * *"}},
		{Schedules: []string{"TZ=America/Lima 0 6 * * *", "0 9 * * *"}},
	} {
		given.Zone = "Asia/Tokyo"
		stored := encode(t, given)
		spec, err := stored.Decode("a")
		if err != nil {
			t.Fatal(err)
		}
		shown := apitype.JobOf(spec)
		if again := encode(t, shown); shown.Zone != given.Zone || again != stored {
			t.Errorf("%+v is stored as %+v, shown as %+v, and then stored as %+v", given, stored, shown, again)
		}
	}
}

func TestOneOffAtTheSameInstantIsTheSameInAnyZone(t *testing.T) {
	inTokyo, inUTC := encode(t, apitype.Job{At: "2030-01-31T09:00", Zone: "Asia/Tokyo"}), encode(t, apitype.Job{At: "2030-01-31T00:00Z"})
	if inTokyo.Digest() != inUTC.Digest() {
		t.Errorf("%+v would run again after %+v", inTokyo, inUTC)
	}
}

// In a rollout the leader may be of the second release, whose digest covers each field that it knows.
func TestSecondReleaseFindsTheSameDigestForAOneOffInAZone(t *testing.T) {
	oneOff := encode(t, apitype.Job{At: "2030-01-31T09:00", Zone: "Asia/Tokyo"})
	letter, err := json.Marshal(oneOff)
	if err != nil {
		t.Fatal(err)
	}
	var known struct {
		Task     string `json:"task"`
		Schedule string `json:"schedule"`
		Zone     string `json:"zone,omitempty"`
	}
	if err := json.Unmarshal(letter, &known); err != nil {
		t.Fatal(err)
	}
	stored, err := json.Marshal(known)
	if err != nil {
		t.Fatal(err)
	}
	if sum := sha256.Sum256(stored); hex.EncodeToString(sum[:12]) != oneOff.Digest() {
		t.Errorf("that release stores %s, and so a second put would run the job again", stored)
	}
}
