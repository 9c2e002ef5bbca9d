package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/manifests"
)

func newManifestsCommand() *cobra.Command {
	var o manifests.Options
	cmd := &cobra.Command{
		Use:   "manifests --image IMAGE",
		Short: "Print the Kubernetes objects that run the daemon",
		Long: `Print a ServiceAccount, a least-privilege Role and its binding, a ConfigMap, a
Deployment of two replicas, a Service and a PodDisruptionBudget. No cluster is
contacted.

The config is embedded with its variables left in, and so are the files that it
includes, its calendars, and the scripts beside it that its commands run. The
pods fill the variables from an optional Secret called NAME; a token, DSN or
password that is spelled out is refused. Secrets need not be present here.

The status page and the API need a token. Standard error says how to give one.`,
		Example: `  leadcron manifests --image registry.example.com/leadcron:1.0 | kubectl apply -f -
  leadcron manifests --image registry.example.com/billing-jobs:7 --name billing -n shop -c leadcron.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			stream, c, err := manifests.Generate(o)
			if err != nil {
				return usageError{err}
			}
			warn(cmd, c.Warnings...)
			if missing := gaps(c); len(missing) > 0 {
				return usageError{wouldNotStart(o.ConfigFile, missing...)}
			}
			if _, err := os.Stat(defaultConfigFile); err == nil && o.ConfigFile == "" {
				warn(cmd, "these manifests hold a sample config, and not your "+defaultConfigFile+": add -c "+defaultConfigFile)
			}
			fmt.Fprint(cmd.ErrOrStderr(), howToGetIn(o))
			_, err = cmd.OutOrStdout().Write(stream)
			return err
		},
	}
	cmd.Flags().StringVar(&o.Image, "image", "", "an `IMAGE` with leadcron on its PATH (required)")
	cmd.Flags().StringVar(&o.Name, "name", "leadcron", "the `NAME` of the objects")
	cmd.Flags().StringVarP(&o.Namespace, "namespace", "n", "", "the `NAMESPACE` of the objects (default: left to kubectl)")
	cmd.Flags().StringVarP(&o.ConfigFile, "config", "c", "", "the config `FILE` to embed (default: a sample with one job)")
	cmd.Flags().BoolVar(&o.AnyUser, "any-user", false, "leave the pods' user to the image or the cluster, as OpenShift requires")
	_ = cmd.MarkFlagRequired("image")
	return cmd
}

// howToGetIn takes options that have been checked, so their names are safe in a shell.
func howToGetIn(o manifests.Options) string {
	kubectl := "kubectl"
	if o.Namespace != "" {
		kubectl += " -n " + o.Namespace
	}
	return fmt.Sprintf(`The status page and the API need a token. With http.token set to ${LEADCRON_TOKEN:} in the config, run once:
  %[1]s create secret generic %[2]s --from-literal=LEADCRON_TOKEN="$(openssl rand -hex 32)"
  %[1]s rollout restart deploy/%[2]s
This needs none: %[1]s exec deploy/%[2]s -- leadcron status
`, kubectl, o.Name)
}
