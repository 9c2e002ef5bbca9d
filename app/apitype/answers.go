package apitype

// This file has the answers to changes. The command line prints them too, and puts a Warning on standard error.

// Triggered is the answer to a trigger.
type Triggered struct {
	Job string `json:"job"`
	ID  string `json:"id"`
	// Tick is the one that was given, as it was read.
	Tick    string `json:"tick,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// PauseState is the answer to a pause or a resume of one job.
type PauseState struct {
	Job    string `json:"job"`
	Paused bool   `json:"paused"`
	// Until is the end of the pause, as it was read.
	Until   string `json:"until,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// ChangedJobs is the answer to a pause, a resume or a delete of several jobs.
type ChangedJobs struct {
	Jobs int `json:"jobs"`
	// Until is set for a pause with a selector. Jobs that are named may each have another.
	Until   string `json:"until,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// ChangedRuns is the answer to a retry or a discard of failed work.
type ChangedRuns struct {
	Runs    int    `json:"runs"`
	Warning string `json:"warning,omitempty"`
}

// Forgotten is the answer to a request to forget jobs.
type Forgotten struct {
	Count int `json:"forgotten"`
}
