package main

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/names"
)

func newValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate [FILE]",
		Short: "Check a config file without touching a backend",
		Long: `Check a config file without touching a backend, and list all of its mistakes.
Estimate what its jobs write to the backend, and warn if the write budget will delay them.
With -o json, print the effective config, with defaults filled in and secrets masked.

A secret whose variable or file is absent here is only a warning, unless --require-secrets is given.
So is a job or task that Go code would have to supply, unless --for-daemon is given.

With both flags, validate puts the daemon together as run does, and stops short of starting it. So it
refuses whatever run would refuse here, and for Kubernetes needs a pod or a kubeconfig. It connects to
nothing, and opens no port.`,
		Example: `  leadcron validate
  leadcron validate -c jobs.yaml -o json
  leadcron validate --for-daemon`,
		Args: cobra.MaximumNArgs(1),
	}
	path, kubeconfig, format := configFlag(cmd), kubeconfigFlag(cmd), outputFlag(cmd)
	requireSecrets := cmd.Flags().Bool("require-secrets", false, "fail if a secret's variable or file is absent")
	forDaemon := cmd.Flags().Bool("for-daemon", false, "fail if the daemon would refuse to start")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			if cmd.Flags().Changed("config") {
				return usageError{errors.New("give the file once, with or without -c")}
			}
			*path = args[0]
		}
		var (
			c   *config.Config
			err error
		)
		if *forDaemon && *requireSecrets {
			c, err = checkAsDaemon(cmd, daemonFlags{path: *path, kubeconfig: *kubeconfig})
		} else {
			c, err = checkFile(cmd, *path, config.Options{SecretsMayBeAbsent: !*requireSecrets}, *forDaemon)
		}
		if err != nil {
			return usageError{err}
		}
		warn(cmd, excludedJobs(c, time.Now())...)
		estimate, delays := estimateWrites(c, time.Now())
		warn(cmd, delays...)
		if format.isJSON() {
			effective, err := c.RedactedJSON()
			if err != nil {
				return err
			}
			return printJSON(cmd, effective)
		}
		if estimate != "" {
			fmt.Fprintln(cmd.OutOrStdout(), estimate)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: %s\n", *path, countOf(len(c.Jobs), "job"))
		return err
	}
	return cmd
}

// checkAsDaemon prints a config's warnings, and returns it unless the daemon would refuse to start.
func checkAsDaemon(cmd *cobra.Command, flags daemonFlags) (*config.Config, error) {
	_, c, err := buildDaemon(flags, slog.New(slog.DiscardHandler), noop.NewTracerProvider())
	if c != nil {
		warn(cmd, c.Warnings...)
		warn(cmd, gaps(c)...) // the daemon's error may name only the first
	}
	if err != nil {
		return nil, wouldNotStart(flags.path, err.Error())
	}
	return c, nil
}

// checkFile is checkAsDaemon for the file alone. With forDaemon, what only Go code could supply is a mistake.
func checkFile(cmd *cobra.Command, path string, options config.Options, forDaemon bool) (*config.Config, error) {
	c, err := options.Load(path)
	if err != nil {
		return nil, err
	}
	warn(cmd, c.Warnings...)
	missing := gaps(c)
	if forDaemon && len(missing) > 0 {
		return nil, wouldNotStart(path, missing...)
	}
	warn(cmd, missing...)
	return c, nil
}

func wouldNotStart(path string, reasons ...string) error {
	return fmt.Errorf("the daemon would not start with %s:\n%s", path, strings.Join(reasons, "\n"))
}

// gaps lists what the daemon would miss in a file that may be a Go program's.
func gaps(c *config.Config) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(c.Jobs)) {
		switch job := c.Jobs[name]; {
		case !job.HasAction():
			list = append(list, fmt.Sprintf("job %q has no command, http or kubernetes: only a Go program with a job of that name can run it", name))
		case job.Schedule.IsZero() && job.After == "":
			list = append(list, fmt.Sprintf(`job %q has no schedule, fixed-rate or fixed-delay; to run it only when triggered, write schedule: "-"`, name))
		}
		after := c.Jobs[name].After
		if _, known := c.Jobs[after]; after != "" && !known {
			list = append(list, fmt.Sprintf("job %q comes after %q, which is not in the file: only a Go program with that job can run it", name, after))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tasks)) {
		if !c.Tasks[name].HasAction() {
			list = append(list, fmt.Sprintf("task %q has no command, http or kubernetes: only a Go program with a task of that name can run it", name))
		}
	}
	for _, task := range notifiedTasks(c) {
		if _, known := c.Tasks[task]; !known {
			list = append(list, fmt.Sprintf("task %q is to be told of results, and is not in the file: only a Go program with that task can start", task))
		}
	}
	return list
}

// notifiedTasks returns the tasks that on-failure and its like name, in order.
func notifiedTasks(c *config.Config) []string {
	all := []config.Notify{c.Notify}
	for _, entries := range []map[string]config.Job{c.Jobs, c.Tasks} {
		for _, entry := range entries {
			all = append(all, entry.Notify)
		}
	}
	tasks := map[string]bool{}
	for _, n := range all {
		tasks[n.OnFailure], tasks[n.OnSuccess], tasks[n.OnRecovery], tasks[n.OnStuck] = true, true, true, true
	}
	delete(tasks, "")
	delete(tasks, names.NoTask)
	return slices.Sorted(maps.Keys(tasks))
}

// excludedJobs lists the jobs that have ticks, none of which their bounds and calendars let run.
func excludedJobs(c *config.Config, now time.Time) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(c.Jobs)) {
		job := c.Jobs[name]
		s := job.Schedule.In(c.TimeZone)
		filter, _ := c.Filter(job, s) // the load has checked the entry
		if filter.IsZero() || s.First(now).IsZero() {
			continue
		}
		if allowed, gaveUp := filter.FirstAllowed(s, filter.First(s, now)); allowed.IsZero() {
			list = append(list, fmt.Sprintf("job %q: %s", name, allExcluded(gaveUp)))
		}
	}
	return list
}
