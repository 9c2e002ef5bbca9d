package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/importer"
)

func newImportCommand() *cobra.Command {
	var opts importer.Options
	cmd := &cobra.Command{
		Use:   "import PATH...",
		Short: "Print a config made from crontabs, CronJobs or Spring's settings",
		Long: `Print one config made from crontabs, Kubernetes CronJob manifests, or Spring's
application.yml and application.properties. A PATH is a file, a directory, or -
for standard input. Whatever cannot be carried over is reported on standard
error and in comments.`,
		Example: `  crontab -l | leadcron import - > leadcron.yaml
  leadcron import /etc/crontab /etc/cron.d
  kubectl get cronjobs -o yaml | leadcron import --as kubernetes-job -
  leadcron import --profile prod src/main/resources`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			files, err := importer.ReadPaths(paths, cmd.InOrStdin())
			if err != nil {
				return usageError{err}
			}
			result, err := importer.ImportFiles(files, opts)
			if err != nil {
				return usageError{err}
			}
			warn(cmd, result.Warnings...)
			for _, line := range result.Steps {
				fmt.Fprintln(cmd.ErrOrStderr(), inertLines(line))
			}
			_, err = cmd.OutOrStdout().Write(result.Config)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Format, "format", importer.Auto, "the files' `FORMAT`: "+strings.Join(importer.Formats, ", "))
	flags.StringVar(&opts.As, "as", importer.AsCommand, "the `ACTION` that a CronJob becomes: "+strings.Join(importer.Actions, ", "))
	flags.StringVar(&opts.SwitchAt, "switch-at", "", "the `TIME` from which leadcron runs the CronJobs' ticks; in their zone unless it has an offset")
	flags.StringSliceVar(&opts.Profiles, "profile", nil, "the active Spring `PROFILES` (default: spring.profiles.active)")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(importer.Formats, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("as", cobra.FixedCompletions(importer.Actions, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}
