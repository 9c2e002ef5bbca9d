package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
)

// This file connects a command that reports or controls.

// throughBackend gives cmd its flags, and makes it run with an open backend or, with --url, a replica's API.
func throughBackend(cmd *cobra.Command, run func(ctx context.Context, r *remote, args []string) error) *cobra.Command {
	path, kubeconfig, format := configFlag(cmd), kubeconfigFlag(cmd), outputFlag(cmd)
	role := roleFlag(cmd)
	address := cmd.Flags().String("url", "", "go through the replica at this `URL`, with the token in $"+tokenVariable+", and use no config file")
	cmd.MarkFlagsMutuallyExclusive("url", "config")
	cmd.MarkFlagsMutuallyExclusive("url", "kubeconfig")
	timeout := cmd.Flags().Duration("timeout", 20*time.Second, "give up after this `DURATION`")

	connectAndRun := func(ctx context.Context, args []string) (err error) {
		r := &remote{cmd: cmd, output: format, path: *path, role: *role, timeout: *timeout}
		defer r.close()
		if cmd.Flags().Changed("url") {
			err = r.connectToReplica(ctx, *address)
		} else {
			err = r.openBackends(*kubeconfig)
		}
		if err != nil {
			return err
		}
		r.service = r.all
		if *role != "" {
			r.service, err = r.all.forRole(*role)
		}
		if err != nil {
			return usageError{err}
		}
		return run(ctx, r, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *timeout <= 0 {
			return usageError{fmt.Errorf("--timeout %v is not above 0", *timeout)}
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		switch err := connectAndRun(ctx, args); {
		case errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("gave up after --timeout %v: %w", *timeout, err)
		case errors.Is(err, scheduler.ErrBadSpec), errors.Is(err, scheduler.ErrBadRequest), errors.Is(err, scheduler.ErrUnknownTask):
			return usageError{err}
		default:
			return err
		}
	}
	return cmd
}

// loadConfig does without the jobs if they are wrong, so that their mistakes lock no operator out.
func (r *remote) loadConfig() (err error) {
	r.config, err = config.Load(r.path)
	if err == nil {
		return nil
	}
	leader, leaderErr := config.LoadLeader(r.path)
	if leaderErr != nil {
		return err
	}
	warn(r.cmd, fmt.Sprintf("only the leader section of %s is used, since the rest does not load here; leadcron validate --require-secrets says why", r.path))
	r.config, r.hasOnlyLeader = config.Default(), true
	r.config.Leader = leader
	return nil
}

// openBackends opens that of each of the config's roles.
func (r *remote) openBackends(kubeconfig string) error {
	switch err := r.loadConfig(); {
	case err != nil:
		return usageError{err}
	case !r.config.Leader.Enabled:
		return usageError{fmt.Errorf("%s sets leader.enabled to false, so there is no leader and no ledger", r.path)}
	case r.config.Leader.Backend == "memory":
		return usageError{errors.New("the memory backend cannot be reached from another process: give a replica's HTTP API with --url")}
	}
	log := slog.New(slog.NewTextHandler(r.cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	main, err := app.OpenBackend(r.config.Leader, app.BackendOptions{ConfigFile: r.path, Kubeconfig: kubeconfig, Postgres: postgres.New, Log: log})
	if err != nil {
		return usageError{err}
	}
	r.backends = append(r.backends, main)
	for _, role := range r.config.Leader.AllRoles()[1:] {
		further, err := main.ForRole(role)
		if err != nil {
			return usageError{err}
		}
		r.backends = append(r.backends, further)
	}
	roleOfTask := func(task string) string { return r.config.Groups[r.config.Tasks[task].Group].Role }
	hasTask := func(task string) bool {
		_, inFile := r.config.Tasks[task]
		return inFile
	}
	r.all = backendService{scheduler.NewControl(main).WithRoles(r.backends[1:]...).WithTasks(hasTask).WithTaskRoles(roleOfTask)}
	if store := backend.Unwrap(main); r.fellToFiles(store.Kind) && os.Getenv("KUBECONFIG") != "" {
		warn(r.cmd, fmt.Sprintf(`using the file backend in %s, although KUBECONFIG is set: for Kubernetes, add --kubeconfig "$KUBECONFIG" or set leader.backend`, store.Location))
	}
	return nil
}

func (r *remote) close() {
	for _, b := range slices.Backward(r.backends) {
		b.Close()
	}
}

// connectToReplica makes a config of what the replica says of its roles.
func (r *remote) connectToReplica(ctx context.Context, address string) error {
	api, err := newAPIService(address, os.Getenv(tokenVariable))
	if err != nil {
		return usageError{err}
	}
	page, err := api.summaryPage(ctx, "", 1)
	if err != nil {
		return err
	}
	for _, role := range page.Roles {
		api.roles = append(api.roles, role.Role)
	}
	r.all, r.config = api, config.Default()
	r.config.Leader.Backend, r.config.Leader.Role = page.Roles[0].Backend, api.roles[0]
	if len(api.roles) > 1 {
		r.config.Leader.Roles = new(api.roles[1:])
	}
	return nil
}

// waitContext has no deadline unless --timeout is given.
func (r *remote) waitContext(ctx context.Context) context.Context {
	if r.cmd.Flags().Changed("timeout") {
		return ctx
	}
	return r.cmd.Context()
}
