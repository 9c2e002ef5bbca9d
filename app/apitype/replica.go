package apitype

import (
	"github.com/leadcron/leadcron/internal/dropping"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// ReplicaView is the part of the status that only the answering replica knows.
type ReplicaView struct {
	EveryReplica         []string  `json:"everyReplicaJobs,omitempty"`
	EveryReplicaTroubles []Trouble `json:"everyReplicaTroubles,omitempty"`
	// EveryReplicaFailures has those that are enabled, and whose last run on this replica failed.
	EveryReplicaFailures []Failure `json:"everyReplicaFailures,omitempty"`
	// EveryReplicaDropping has those that drop their ticks over and over, by name.
	EveryReplicaDropping map[string]dropping.Share `json:"everyReplicaDropping,omitempty"`
	// WriteFaults has the latest error for each role whose ledger this replica keeps failing to write.
	WriteFaults map[string]string `json:"writeFaults,omitempty"`
	// UnknownToLeader names this replica's jobs that no leader runs.
	UnknownToLeader  []string `json:"unknownToLeader,omitempty"`
	ConfigRefused    bool     `json:"configRefused,omitempty"`
	ElectionDisabled bool     `json:"electionDisabled,omitempty"`
	LogDropped       bool     `json:"logDropped,omitempty"`
	Replica          Replica  `json:"replica"`
}

// Replica is the answering process's own view, for which it needs no backend.
type Replica struct {
	Identity string `json:"identity"`
	Role     string `json:"role"`
	IsLeader bool   `json:"isLeader"`
	Leader   string `json:"leader"`
	// Term is set only on the leader.
	Term uint64 `json:"term,omitempty"`
}

// Trouble says that a job is stuck, or that its schedule is broken.
type Trouble struct {
	Name          string `json:"name"`
	Stuck         bool   `json:"stuck,omitempty"`
	ScheduleError string `json:"scheduleError,omitempty"`
}

// Failure is a job's last run, which has not succeeded.
type Failure struct {
	Name    string          `json:"name"`
	Outcome jobtype.Outcome `json:"outcome"`
	Error   string          `json:"error,omitempty"`
}
