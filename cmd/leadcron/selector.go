package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/scheduler"
)

// selector is the flags that pick jobs in place of names.
type selector struct{ task, state, owner selectorValue }

// selectorValue refuses an empty text, as from a variable that is not set, since that would pick more jobs than were meant.
type selectorValue string

func (v *selectorValue) String() string { return string(*v) }
func (v *selectorValue) Type() string   { return "TEXT" }

func (v *selectorValue) Set(text string) error {
	if text == "" {
		return errors.New("it is empty")
	}
	*v = selectorValue(text)
	return nil
}

// selectorFlags adds them to a command. what begins their usage, as "pause the".
func selectorFlags(cmd *cobra.Command, what string) *selector {
	s := new(selector)
	cmd.Flags().Var(&s.task, "task", what+" stored jobs of this `TASK`")
	cmd.Flags().Var(&s.state, "state", what+" jobs that are in this `STATE`: a word of that column in the status, stored, failing, attention for any trouble, or all")
	return s
}

// addOwnerFlag is for the commands that show jobs.
func (s *selector) addOwnerFlag(cmd *cobra.Command) {
	cmd.Flags().Var(&s.owner, "owner", "show the stored jobs of this `OWNER`")
}

func (s *selector) isGiven() bool { return *s != selector{} }

func (s *selector) where() scheduler.Where {
	return scheduler.Where{Task: string(s.task), State: string(s.state)}
}

// describe follows a count of jobs or runs.
func (s *selector) describe() (text string) {
	if s.task != "" {
		text += " of task " + string(s.task)
	}
	if s.owner != "" {
		text += " of owner " + string(s.owner)
	}
	if s.state != "" && s.state != "all" {
		text += " in state " + string(s.state)
	}
	return text
}

// orArgs checks that a command has either the selector, or arguments that pass named.
func (s *selector) orArgs(named cobra.PositionalArgs, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case s.isGiven() == (len(args) > 0):
			return fmt.Errorf("want either %s, or a selector: --task, --state or both", what)
		case s.isGiven():
			return nil
		}
		return named(cmd, args)
	}
}

// selectorOrJobs is for a command that takes the names of jobs, a selector or --all.
func selectorOrJobs(cmd *cobra.Command, what, usageOfAll string) *selector {
	s := selectorFlags(cmd, what)
	all := cmd.Flags().Bool("all", false, usageOfAll)
	cmd.MarkFlagsMutuallyExclusive("all", "task")
	cmd.MarkFlagsMutuallyExclusive("all", "state")
	cmd.Args = func(cmd *cobra.Command, jobs []string) error {
		if *all {
			s.state = "all"
		}
		return s.orArgs(cobra.ArbitraryArgs, "the names of jobs or --all")(cmd, jobs)
	}
	return s
}

// jobAndRun checks the arguments JOB [RUN-ID].
func jobAndRun(_ *cobra.Command, args []string) error {
	switch {
	case len(args) > 2:
		return fmt.Errorf("want the name of a job and perhaps the ID of a run, not %d arguments", len(args))
	case len(args) == 2 && args[1] == "": // as from a variable that is not set
		return errors.New("the run's ID is empty: leave it out to mean all of the job's runs")
	}
	return nil
}

// reportChange follows a request for a selector. done says what it has done, as "paused 2 jobs", and n is the count in that.
func reportChange[T any](ctx context.Context, r *remote, result T, done string, n int, err error) error {
	switch {
	case err != nil && n > 0:
		return fmt.Errorf("%s, and repeating the command goes on from there: %w", done, err)
	case err != nil:
		return err
	}
	r.warnIfLeaderless(ctx)
	return report(r, result, "%s", done)
}
