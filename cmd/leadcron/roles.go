package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/config"
)

// roleFlag adds --role to a command.
func roleFlag(cmd *cobra.Command) *string {
	usage := "of several roles, use only this `ROLE`"
	if cmd.Name() == "put" {
		usage = "the `ROLE` whose leader runs the job (default: the main one)"
	}
	role := cmd.Flags().String("role", "", usage)
	_ = cmd.RegisterFlagCompletionFunc("role", completeRole)
	return role
}

// completeRole offers the config's roles.
func completeRole(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return complete(cmd, prefix, func(c *config.Config) []string { return c.Leader.AllRoles() })
}

// narrowTo makes r serve only the role that has a job, so that what follows is about that role's leader.
func (r *remote) narrowTo(ctx context.Context, job string) error {
	holder, err := r.forJob(ctx, job)
	if err == nil {
		r.service = holder
	}
	return err
}

func (r *remote) hasSeveralRoles() bool { return r.config.Leader.Roles != nil }

// withRole puts a role's cell in front of a table's row, if there are several roles.
func withRole(several bool, role string, row ...string) []string {
	if !several {
		return row
	}
	return append([]string{role}, row...)
}

// ofRole begins a message about a role, which is empty in a service with only one.
func ofRole(role string) string {
	if role == "" {
		return ""
	}
	return fmt.Sprintf("role %q: ", role)
}
