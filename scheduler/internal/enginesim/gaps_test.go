package enginesim

import "github.com/leadcron/leadcron/scheduler/internal/jobstate"

// This file has all that the product does not promise, and that a judge would otherwise require.

// upstreamOf is the same in every version. A job that is changed to come after another can start a tick that it has had.
func upstreamOf(job string) string { return upstreams[job] }

// mayChangeRole leaves chains where they are. One that moves can leave follow-ups behind.
func mayChangeRole(job string) bool { return job != leadJob && upstreams[job] == "" }

// cannotLeave reports whether a job stays in its old role. A run that waits for the job to be resumed or enabled does not move with it.
func cannotLeave(entry *jobstate.JobState) bool { return isHeld(entry) && len(entry.Claims) > 0 }

// dropsWhatWaits reports whether a job's waiting ticks and triggers may go with no result, as they do when it is deleted or forgotten.
func dropsWhatWaits(c *change) bool { return c.accepts(jobstate.RequestDelete) || c.isDropped }

// mayDropNotification reports whether a notification may go untold. A pause of all jobs skips it, and so does its window.
func mayDropNotification(c *change) bool { return c.skips("paused") || c.skips("catch-up-window") }

// forgetsItsRuns reports whether a job's ticks may start again, since the ledger no longer
// has its entry. That is so for a one-off that has succeeded, once a full store needs the room.
func forgetsItsRuns(c *change) bool { return c.isDropped && c.old.Stored != nil }

// repeatsItsTicks reports whether an operator has lowered a job's mark.
func repeatsItsTicks(c *change) bool { return c.accepts(jobstate.RequestRewind) }
