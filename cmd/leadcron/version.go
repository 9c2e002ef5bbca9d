package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version names a build that has no repository to go by: -ldflags "-X main.version=v1.2.3".
var version string

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	b := build{version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(version, info.Main.Version)
	}
	b.Version = cmp.Or(b.Version, "(devel)")
	return b
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Example:           `  leadcron version -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	format := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		b := thisBuild()
		if format.isJSON() {
			return printJSON(cmd, b)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "leadcron %s (%s, %s)\n", b.Version, b.Go, b.Platform)
		return err
	}
	return cmd
}
