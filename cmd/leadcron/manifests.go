package main

import (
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
pods fill the variables from an optional Secret called NAME; a token or DSN that
is spelled out is refused. Secrets need not be present here.`,
		Example: `  leadcron manifests --image registry.example.com/leadcron:1.0 | kubectl apply -f -
  leadcron manifests --image registry.example.com/billing-jobs:7 --name billing -n shop -c leadcron.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			stream, c, err := manifests.Generate(o)
			if err != nil {
				return usageError{err}
			}
			warn(cmd, c.Warnings...)
			warn(cmd, gaps(c)...)
			if _, err := os.Stat(defaultConfigFile); err == nil && o.ConfigFile == "" {
				warn(cmd, "these manifests hold a sample config, and not your "+defaultConfigFile+": add -c "+defaultConfigFile)
			}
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
