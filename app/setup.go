package app

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/fx"
	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/app/internal/action"
	"github.com/leadcron/leadcron/app/internal/configfile"
	"github.com/leadcron/leadcron/app/internal/httpapi"
	"github.com/leadcron/leadcron/app/internal/wiring"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/internal/textfile"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/kubejob"
)

// given is what an application may supply.
type given struct {
	fx.In
	Log        *slog.Logger      `optional:"true"`
	REST       *rest.Config      `optional:"true"`
	Path       configPath        `optional:"true"`
	Edit       configEdit        `optional:"true"`
	Kubeconfig kubeconfig        `optional:"true"`
	Postgres   openPostgres      `optional:"true"`
	Overrides  *wiring.Overrides `optional:"true"`
}

// setup is what was given, with the config as it was at the start.
type setup struct {
	log       *slog.Logger // never blocks
	path      string
	edit      configEdit
	config    *config.Config
	file      reading
	secrets   secrets
	limits    action.Limits
	connect   BackendOptions
	overrides *wiring.Overrides
	// timeZone is the config's, and follows a reload.
	timeZone atomic.Pointer[time.Location]
	// jobClient connects on first use.
	jobClient func() (*kubejob.Client, error)
}

func newSetup(lc fx.Lifecycle, g given) (*setup, error) {
	log := logqueue.Wrap(cmp.Or(g.Log, slog.Default()))
	// This is leadcron's first hook, so it is the last to stop.
	lc.Append(fx.StopHook(func() { logqueue.Flush(log) }))
	s := &setup{
		log: log, path: string(g.Path), edit: g.Edit, overrides: g.Overrides, config: config.Default(), limits: action.ReadLimits(),
		connect: BackendOptions{Kubeconfig: string(g.Kubeconfig), REST: g.REST, Postgres: g.Postgres, Log: log},
	}
	logqueue.Mask(log, &s.secrets.known)
	s.jobClient = sync.OnceValues(s.connectForJobs)
	if s.path != "" {
		if err := s.readFile(); err != nil {
			logqueue.Flush(log)
			return nil, err
		}
	}
	s.complete(s.config)
	s.timeZone.Store(s.config.TimeZone)
	s.secrets.access.Store(&httpapi.Access{Token: s.config.HTTP.Token, Anonymous: s.config.HTTP.Anonymous})
	s.secrets.dsn = s.config.Leader.DSN
	return s, nil
}

// readFile has no earlier config to fall back on, so it waits only so long for a writer.
func (s *setup) readFile() error {
	if !configfile.AwaitWriters(s.path, slowFile) {
		s.log.Warn("a program still has the config file open for writing, so it may be incomplete", "file", s.path)
	}
	text, err := textfile.ReadFile(s.path)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(slowFile); ; time.Sleep(configfile.Quiet) {
		s.file = reading{text, configfile.NewSources()}
		s.config, err = s.file.sources.Options().Parse(s.path, text)
		if !s.file.sources.BeingWritten() {
			return err
		}
		if time.Now().After(deadline) {
			s.log.Warn("a program is still writing a file that the config names, so it may be incomplete", "file", s.path)
			return err
		}
	}
}

// complete applies the application's edit to a config, and logs its warnings.
func (s *setup) complete(c *config.Config) {
	if s.edit != nil {
		s.edit(c)
	}
	for _, warning := range c.Warnings {
		s.log.Warn("config warning", "warning", warning)
	}
}

func (s *setup) electorConfig() leader.Config {
	c := s.config.Leader
	identity := identityOf(c)
	if s.overrides != nil {
		identity = s.overrides.Identity
	}
	return leader.Config{
		Identity: identity, LeaseDuration: c.LeaseDuration, RenewDeadline: c.RenewDeadline,
		RetryPeriod: c.RetryPeriod, UpdatePeriod: c.UpdatePeriod,
		YieldBackoff: zeroIsNone(c.YieldBackoff), ShutdownGrace: zeroIsNone(s.config.ShutdownGrace),
		PublishFailedEvents: c.PublishFailedEvents, Log: s.log,
	}
}

func newScheduler(s *setup, all roles, order *stopOrder, given hooks) (*scheduler.Scheduler, error) {
	c := scheduler.Config{
		Identity: all[0].elector.Identity(), ShutdownGrace: zeroIsNone(s.config.ShutdownGrace), Log: s.log,
		MaxProcesses: s.limits.MaxCommands(), HistoryRetention: s.config.Leader.HistoryRetention, HistoryRows: s.config.Leader.HistoryRows,
		DiscardOutput: !s.config.KeepOutput, Middleware: given.middleware(), TracerProvider: given.tracerProvider(),
		OnResult: func(r scheduler.Result) {
			all.observe(r)
			order.observe(r)
		},
	}
	return scheduler.New(s.withElections(c, all))
}

// withElections returns c with the candidate and the backend of each role, unless there is no election.
func (s *setup) withElections(c scheduler.Config, all roles) scheduler.Config {
	if s.config.Leader.Enabled {
		c.Candidate, c.Backend = all[0].candidate, all[0].backend
		for _, r := range all[1:] {
			c.Roles = append(c.Roles, scheduler.Role{Candidate: r.candidate, Backend: r.backend})
		}
	}
	return c
}

func newControl(all roles, s *scheduler.Scheduler) *scheduler.Control {
	var further []*leader.Backend
	for _, r := range all[1:] {
		further = append(further, r.backend)
	}
	return scheduler.NewControl(all[0].backend).WithRoles(further...).WithTasks(s.HasTask).WithTaskRoles(s.RoleOfTask).WithCalendars(s.HasCalendar)
}

// zeroIsNone turns the file's 0 into what a Go config means by none.
func zeroIsNone[T int | time.Duration](value T) T { return cmp.Or(value, -1) }
