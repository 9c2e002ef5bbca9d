package main

// simulation has enough seeds for the rarest of the failures below to show many times.
var simulation = tests{pkg: "./internal/testkit/sim", flags: "-test.run=SimulationKeeps -seeds=1000"}

// severalRoles is the simulation of such fleets, and moves the unit tests of a job's change of role.
var (
	severalRoles = tests{pkg: "./internal/testkit/sim", flags: "-test.run=SeveralRoles -seeds=60"}
	moves        = tests{pkg: "./scheduler/internal/jobstate", flags: "-test.run=Move"}
)

// fleet is one test of whole applications in fake time.
func fleet(name string) tests { return tests{pkg: "./app/apptest", flags: "-test.run=" + name} }

// base is for what the simulation seldom or never does to a ledger.
var base = tests{pkg: "./scheduler", flags: "-test.run=Base"}

// story plays one story of the simulation with a fault at every step.
func story(name string) tests {
	return tests{pkg: "./internal/testkit/sim", flags: "-test.run=EveryStep/^" + name + "$ -test.failfast"}
}

// writes is for what only a write with no room left shows.
var writes = tests{pkg: "./scheduler/internal/jobstate", flags: "-test.run=WriteThat"}

// mutants are the safeguards, each with the verdict of the checker that shows it gone.
var mutants = []mutant{
	// The election and the ledger.
	{
		name: "the claim's compare-and-swap", tests: simulation, want: `P[125] at `,
		edits: []edit{{
			"internal/ledger/session.go",
			"var version backend.Version\n",
			"var version backend.Version\nlatest, _ := s.store.Ledger.Load(ctx)\ns.version = latest.Version\n",
		}},
	},
	{
		name: "the fence", tests: simulation, want: `P5 at `,
		edits: []edit{{
			"internal/ledger/fence.go",
			"next.inherit(latest)",
			"next.inherit(latest)\nif s.inherited { s.set(next, true); return nil }",
		}},
	},
	{
		name: "the deadline", tests: simulation, want: `P3 at `,
		edits: []edit{{
			"leader/deadline.go",
			"d.span - max(d.clock.Now().Sub(from.wall), time.Since(from.monotonic))",
			"d.span",
		}},
	},
	{
		name: "the drain", tests: simulation, want: `P4 at `,
		edits: []edit{{"leader/leadership.go", "stopped := l.drain(reason)", "stopped := true"}},
	},
	{
		name: "the lock's term counts for the next one", tests: simulation, want: `P5 at .* (had term|began after term)`,
		edits: []edit{{"leader/campaign.go", "max(o.highestTerm, prior.Term)", "prior.Term"}},
	},
	{
		name: "the write that confirms one that was only seen", tests: simulation, want: `P1 at .* started \d times`,
		edits: []edit{{
			"internal/ledger/session.go",
			"next := s.state\n",
			"next := s.state\nif next.Sequence == s.sequence { return nil }\n",
		}},
	},
	{
		name: "the step-down of a leader that cannot write", tests: simulation, want: `health at .* kept term`,
		edits: []edit{{"leader/leadership.go", "WriteDeadline: l.config.RenewDeadline", "WriteDeadline: time.Hour"}},
	},
	{
		name: "sitting out after that step-down", tests: simulation, want: `health at .* led again`,
		edits: []edit{{"leader/leadership.go", "case errors.Is(reason, ledger.ErrUnwritable):", "case false:"}},
	},

	// The base and the mailbox.
	{
		name: "the head keeps what changed during a copy", tests: simulation, want: `(P[12]|outcomes|starts) at `,
		edits: []edit{{"scheduler/internal/layout/shards.go", "return !at.before(changed)", "return true"}},
	},
	{
		name: "the head keeps what an operator wrote into it", tests: base, want: `the pause of \S+ is lost`,
		edits: []edit{{"scheduler/internal/layout/writer.go", "w.rows.inHead = c.head.entries", ""}},
	},
	{
		name: "a request with an answer is not applied again", tests: simulation, want: `P1 at `,
		edits: []edit{{"scheduler/loop_requests.go", "_, answered := l.state.Answers[r.ID]; answered {", "_, answered := l.state.Answers[r.ID]; answered && l.hasAnswered {"}},
	},
	{
		name: "a base that is older than its head is refused", tests: base, want: `FAIL`,
		edits: []edit{{"scheduler/internal/layout/shards.go", "case stored.Stamp.before(atLeast):", "case false:"}},
	},

	// Runs that outlast their leader.
	{
		name: "a Job's name follows from its run", tests: story("kubernetes"), want: `kubernetes: .* had 2 Jobs`,
		edits: []edit{{"scheduler/kubejob/name.go", `a.Term.Role + "/" + a.RunID`, "fmt.Sprint(a.Term.Number, a.RunID)"}},
	},
	{
		name: "a Job's TTL waits for its result", tests: story("kubernetes"), want: `kubernetes: .* (had 2 Jobs|interrupted)`,
		edits: []edit{{"scheduler/kubejob/build.go", "max(*own, int32(leastTTL.Seconds()))", "*own"}},
	},
	{
		name: "a Job's cleanup waits for its result", tests: story("kubernetes"), want: `kubernetes: .* (had 2 Jobs|interrupted)`,
		edits: []edit{{"scheduler/internal/remote/remote.go", "madeIn <= t.Number && !t.open[runID]", "true"}},
	},
	{
		name: "a Job keeps its name from a late create", tests: story("kubernetes"), want: `kubernetes: .* had 2 Jobs`,
		edits: []edit{{"scheduler/kubejob/cleanup.go", " && !isHeld(job, now)", ""}},
	},
	{
		name: "a Job is adopted", tests: story("kubernetes"), want: `kubernetes: .* (had 0 Jobs|interrupted)`,
		edits: []edit{{"scheduler/internal/jobstate/settle.go", "case claim.Remote:", "case false:"}},
	},
	{
		name: "a checkpoint is kept for the next leader", tests: story("checkpoints"), want: `checkpoints: term \d+ saved`,
		edits: []edit{{"scheduler/internal/jobstate/jobstate.go", "if !job.Resume {", "if true {"}},
	},

	// Stored jobs, groups and follow-ups.
	{
		name: "a follow-up is stored, and not only queued in memory", tests: story("chain"), want: `chain: .* was due`,
		edits: []edit{{"scheduler/internal/jobstate/jobstate.go", `json:"followUps,omitempty"`, `json:"-"`}},
	},
	{
		name: "only a success has a follow-up", tests: story("chain"), want: `chain: .* (follows no tick or success|was due)`,
		edits: []edit{{"scheduler/internal/jobstate/settle.go", "if r.Outcome == Succeeded {", "if true {"}},
	},
	{
		name: "a crash is told of", tests: story("notification"), want: `notification: .* and 0 were sent`,
		edits: []edit{{"scheduler/internal/jobstate/settle.go", "j.conclude(i, job, &r, now)", "j.complete(i, r.Outcome)"}},
	},
	{
		name: "a result and what follows it share a write", tests: writes, want: `FAIL: TestWriteThatHasAResult`,
		edits: []edit{{"scheduler/internal/jobstate/changes.go", "if partner.change == unchanged {", "if true {"}},
	},
	{
		name: "a group's limit", tests: story("one-offs"), want: `group: the ledger has`,
		edits: []edit{{"scheduler/loop_groups.go", "g.runs < l.shared.groups[name].MaxConcurrent", "g.runs <= l.shared.groups[name].MaxConcurrent"}},
	},
	{
		name: "a group's results are written with its next claims", tests: writes, want: `FAIL: TestWriteThatFillsAGroup`,
		edits: []edit{{"scheduler/internal/jobstate/jobstate.go", `if j.Claims[i].Group != "" {`, "if false {"}},
	},

	// Repairs.
	{
		name: "a backfill's place is stored", tests: story("backfill"), want: `backfill: `,
		edits: []edit{{"scheduler/internal/jobstate/backfill.go", `json:"next,omitzero"`, `json:"-"`}},
	},
	{
		name: "a cancellation outlasts its leader", tests: story("cancel"), want: `cancel: `,
		edits: []edit{{
			"scheduler/internal/jobstate/claim.go",
			"wants the run to end.\n\tCancelled bool `json:\"cancelled,omitempty\"`",
			"wants the run to end.\n\tCancelled bool `json:\"-\"`",
		}},
	},

	// The policies.
	{
		name: "failures are not counted as successes", tests: simulation, want: `outcomes at .* runs as succeeded`,
		edits: []edit{{
			"scheduler/internal/jobstate/jobstate.go",
			"increase(&j.Counts, outcome, 1)",
			"if outcome == Failed { outcome = Succeeded }\nincrease(&j.Counts, outcome, 1)",
		}},
	},
	{
		name: "failures are not reported as successes", tests: simulation, want: `outcomes at .* reported as succeeded`,
		edits: []edit{{"scheduler/runner_attempt.go", "return r.outcomeOfFailure(err), err", "return jobstate.Succeeded, err"}},
	},
	{
		name: "catch-up: all does not act as none", tests: simulation, want: `skips at .* as "missed"`,
		edits: []edit{{
			"scheduler/internal/jobstate/plan_ticks.go",
			"case p.job.CatchUp == CatchUpNone",
			"case p.job.CatchUp != CatchUpLatest",
		}},
	},
	{
		name: "catch-up is applied again after an outage", tests: simulation, want: `starts at .* (which was missed|outside its catch-up-window)`,
		edits: []edit{{"scheduler/loop_commit.go", "if tooLate || cancelled {", "if tooLate && false || cancelled {"}},
	},
	{
		name: "a slow write misses no tick", tests: simulation, want: `skips at .* as "missed"`,
		edits: []edit{{"scheduler/loop_commit.go", "if result.outage {", "if true {"}},
	},
	{
		name: "a new job goes on from when it was set", tests: simulation, want: `starts at .* was given it`,
		edits: []edit{{"scheduler/loop_plan.go", "l.firstState && in.DefinedSince.Before(l.began)", "in.DefinedSince.Before(l.began)"}},
	},

	// The limits.
	{
		name: "the cap on a job's runs", tests: simulation, want: `limits at .* has 101 runs`,
		edits: []edit{{"scheduler/internal/jobstate/plan.go", "p.Runs >= maxRunsOfJob", "false"}},
	},
	{
		name: "the cap on all extra runs", tests: simulation, want: `limits at .* has 501 extra runs`,
		edits: []edit{{"scheduler/internal/jobstate/plan.go", "return p.ExtraRoom > 0", "return true"}},
	},
	{
		name: "the write budget", tests: simulation, want: `limits at .* with a budget of`,
		edits: []edit{{"scheduler/internal/layout/writer.go", "w.HeadPacer.Spend(effort.Bytes, share)", "_ = share"}},
	},
	{
		name: "the process limit", tests: simulation, want: `limits at .* processes, with a limit of`,
		edits: []edit{{"scheduler/processes.go", "reserved = min(n, p.free)", "reserved = n"}},
	},

	// Several roles.
	{
		name: "roles: the wait for the old role", tests: severalRoles, want: `P1 across roles`,
		edits: []edit{{"scheduler/internal/jobstate/move.go", "case entry.Stage() != Left:", "case false:"}},
	},
	{
		name: "roles: the mark that a job takes along", tests: severalRoles, want: `P[12] across roles`,
		edits: []edit{{"scheduler/internal/jobstate/move.go", "j.takeOver(latest)", "_ = latest"}},
	},
	{
		name: "roles: the wait for a durable mark", tests: moves, want: `a write that may yet be lost`,
		edits: []edit{{"scheduler/internal/jobstate/move.go", "case entry.Stage() != Left:", "case entry.Stage() != Left && entry.Stage() != Leaving:"}},
	},
	{
		name: "roles: the start after a forgotten entry", tests: moves, want: `after the forgotten mark`,
		edits: []edit{{"scheduler/internal/jobstate/move.go", "j.beginAfterForgotten(others)", "_ = others"}},
	},
	{
		name: "roles: the main role's entry for another role's job", tests: fleet("RoleIsDropped"), want: `role . says`,
		edits: []edit{{"scheduler/internal/jobstate/move.go", "case entry == nil && in.Place.Main:", "case false:"}},
	},
	{
		name: "roles: the check for a role that was removed", tests: fleet("RoleIsDropped"), want: `role c says`,
		edits: []edit{{"scheduler/internal/jobstate/move.go", "obstacle == \"\" && lacking != \"\" {", "false {"}},
	},
	{
		name: "roles: the hold for runs", tests: fleet("CutsOffNoRun"), want: `roles moved`,
		edits: []edit{{"scheduler/loop_pin.go", "return !r.Remote", "return false"}},
	},
	{
		name: "roles: the margin of two", tests: fleet("OddNumber"), want: `roles moved|the replicas lead`,
		edits: []edit{{"leader/balance_ask.go", "len(roles) >= own+2", "len(roles) >= own+1"}, {"leader/balance.go", "ask.Leads+2", "ask.Leads+1"}},
	},
	{
		name: "roles: the wait to campaign", tests: fleet("NoFurtherMove"), want: `the replicas lead`,
		edits: []edit{{"leader/balance.go", "campaignStep = 50 * time.Millisecond", "campaignStep = 0"}},
	},
	{
		name: "roles: the rest after a yield", tests: fleet("NotUndone"), want: `roles moved`,
		edits: []edit{{"leader/balance.go", "b.restUntil = time.Now().Add(restAfterYield)", "b.restUntil = time.Time{}"}},
	},

	// What operators are told.
	{
		name: "a tick in a backlog or a queue is not overdue", tests: simulation, want: `health at .* waits for a run`,
		edits: []edit{{"scheduler/internal/jobstate/read.go", "j.Backlog || j.QueuedThrough.After(j.Mark)", "false"}},
	},
	{
		name: "a queue with no run is overdue", tests: simulation, want: `health at .* waits for no run`,
		edits: []edit{{"scheduler/internal/jobstate/read.go", "(j.isRunning() || betweenRuns)", "(j.isRunning() || betweenRuns || true)"}},
	},
	{
		name: "a run that lasts too long is stuck", tests: simulation, want: `health at .* is not called stuck`,
		edits: []edit{{"scheduler/internal/jobstate/job.go", "if age < time.Minute {", "if true {"}},
	},
	{
		name: "a run that ignores its cancellation is stuck", tests: simulation, want: `health at .* (is not called|does not call \S+) stuck`,
		edits: []edit{{"scheduler/trouble.go", "r.cancelSeen.IsZero() && r.wasCancelled()", "false"}},
	},
}
