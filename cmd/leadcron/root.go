package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

const defaultConfigFile = "leadcron.yaml"

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "leadcron",
		Short: "Run scheduled jobs on one replica: each tick accounted for, none started twice",
		Example: `  leadcron run -c leadcron.yaml
  leadcron status
  leadcron trigger digest --wait`,
		Version:       thisBuild().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Set up and run:", newRunCommand(), newValidateCommand(), newNextCommand(), newImportCommand(), newManifestsCommand())
	group("Operate, from wherever the backend or a replica can be reached:",
		newStatusCommand(), newHistoryCommand(), newLogsCommand(), newTriggerCommand(), newRetryCommand(), newBackfillCommand(),
		newCancelCommand(), newPauseCommand(), newResumeCommand(), newForgetCommand(), newYieldCommand())
	group("Store jobs in the backend:", newPutCommand(), newGetCommand(), newListCommand(), newDeleteCommand())
	root.AddCommand(newVersionCommand())
	return root
}

// configFlag adds -c to a command.
func configFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("config", "c", defaultConfigFile, "the config `FILE`")
}

// kubeconfigFlag adds --kubeconfig to a command.
func kubeconfigFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("kubeconfig", "", "the kubeconfig `FILE`, which makes backend auto mean Kubernetes\n"+
		"(default on a Kubernetes backend: $KUBECONFIG, ~/.kube/config, or the pod's own account)")
}

// output is the value of -o.
type output string

// outputFlag adds -o to a command.
func outputFlag(cmd *cobra.Command) *output {
	o := output("text")
	cmd.Flags().VarP(&o, "output", "o", "text or json")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return &o
}

func (o *output) String() string { return string(*o) }
func (o *output) Type() string   { return "FORMAT" }
func (o *output) isJSON() bool   { return *o == "json" }

func (o *output) Set(s string) error {
	if s != "text" && s != "json" {
		return errors.New("want text or json")
	}
	*o = output(s)
	return nil
}

// printJSON writes a command's result to standard output.
func printJSON[T any](cmd *cobra.Command, result T) error {
	return newJSONEncoder(cmd.OutOrStdout(), "").Encode(result)
}

// newJSONEncoder begins each line of a value but the first with indent.
func newJSONEncoder(out io.Writer, indent string) *json.Encoder {
	enc := json.NewEncoder(out)
	enc.SetIndent(indent, "  ")
	enc.SetEscapeHTML(false)
	return enc
}

// warn writes warnings to standard error.
func warn(cmd *cobra.Command, warnings ...string) {
	for _, w := range warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", inertLines(w))
	}
}

// offerNextPage tells on standard error how to get the page at next, unless that is empty.
func offerNextPage(cmd *cobra.Command, next string) {
	if next != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "there are more; add --after", inert(next))
	}
}
