// Leadcron runs scheduled commands and HTTP calls on one replica of a service,
// the elected leader, and inspects and controls them from anywhere.
//
// Results go to standard output, logs and warnings to standard error. The exit
// status is 0, 1 for a failure, or 2 for wrong usage or a wrong config file.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/internal/traceparent"
)

func main() {
	// A run that this process triggers or stores links to the caller's span.
	ctx := traceparent.Into(context.Background(), os.Getenv("TRACEPARENT"))
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// usageError marks wrong usage, a wrong config file or other wrong input.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// execute runs a command line and returns its exit status.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	// cobra checks only the arguments of a command that can run.
	root.InitDefaultCompletionCmd(args...)
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	// Whatever fails before a command starts is a fault in its arguments.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "leadcron:", inertLines(err.Error()))
	if !started {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return 2
	}
	if errors.As(err, new(usageError)) {
		return 2
	}
	return 1
}
