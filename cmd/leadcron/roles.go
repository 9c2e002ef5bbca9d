package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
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
func completeRole(cmd *cobra.Command, _ []string, prefix string) (roles []string, _ cobra.ShellCompDirective) {
	c, err := config.Load(cmd.Flag("config").Value.String())
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	for _, role := range c.Leader.AllRoles() {
		if strings.HasPrefix(role, prefix) {
			roles = append(roles, role)
		}
	}
	return roles, cobra.ShellCompDirectiveNoFileComp
}

// controlOfAllRoles opens the config's further roles beside main. closeFurther is never nil.
func controlOfAllRoles(main *leader.Backend, c config.Leader) (_ *scheduler.Control, closeFurther func(), _ error) {
	var further []*leader.Backend
	closeFurther = func() {
		for _, b := range further {
			b.Close()
		}
	}
	for _, role := range c.AllRoles()[1:] {
		opened, err := main.ForRole(role)
		if err != nil {
			return nil, closeFurther, err
		}
		further = append(further, opened)
	}
	return scheduler.NewControl(main).WithRoles(further...), closeFurther, nil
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
