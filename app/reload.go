package app

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app/internal/configfile"
	"github.com/leadcron/leadcron/app/internal/metrics"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/retry"
)

const (
	// slowFile is how long a writer or a read may take before that is reported.
	slowFile = 5 * time.Second
	// hookWait is how long the start and the stop wait for the reloader, which a
	// file system that hangs can hold up for ever.
	hookWait = time.Second
	// lookPeriod is how often the files that the config names are looked at.
	lookPeriod = 2 * configfile.Quiet
)

// reading is the text of the config file, and of the files that it names.
type reading struct {
	text    []byte
	sources *configfile.Sources
}

// reloader applies the config again on SIGHUP, and when any of its files changes.
type reloader struct {
	setup    *setup
	jobs     *jobSet
	counters *metrics.Counters
	lastGood reading
	// seen is how the named files looked at the last reload, whether or not it was refused.
	seen configfile.Look
}

func reloadHook(s *setup, jobs *jobSet, counters *metrics.Counters) fx.Hook {
	r := &reloader{setup: s, jobs: jobs, counters: counters, lastGood: s.file, seen: s.file.sources.Seen()}
	ctx, cancel := context.WithCancel(context.Background())
	requests := make(chan os.Signal, 1)
	watching, done := make(chan struct{}), make(chan struct{})
	awaitBriefly := func(event <-chan struct{}) {
		select {
		case <-event:
		case <-time.After(hookWait):
		}
	}
	return fx.StartStopHook(func() {
		signal.Notify(requests, syscall.SIGHUP)
		go func() {
			defer close(done)
			watcher, err := configfile.Watch(s.path)
			if err != nil {
				s.log.Warn("the config file cannot be watched, so only SIGHUP reloads it", "err", err)
			}
			defer watcher.Close()
			changed := r.changedSinceLoad(watcher)
			close(watching)
			if changed {
				r.reload(ctx, watcher)
			}
			r.run(ctx, watcher, requests)
		}()
		awaitBriefly(watching)
	}, func() {
		signal.Stop(requests)
		cancel()
		awaitBriefly(done)
	})
}

// changedSinceLoad covers the time from the first reading to the start of the watch.
func (r *reloader) changedSinceLoad(watcher *configfile.Watcher) bool {
	text, err := watcher.Read()
	if err != nil {
		return errors.Is(err, configfile.ErrBeingWritten)
	}
	return !bytes.Equal(text, r.lastGood.text)
}

func (r *reloader) run(ctx context.Context, watcher *configfile.Watcher, requests <-chan os.Signal) {
	looks := time.NewTicker(lookPeriod)
	defer looks.Stop()
	for {
		select {
		case <-requests:
		case <-watcher.Changes():
		case <-looks.C:
			if !r.namedFilesChanged(ctx) {
				continue
			}
		case <-ctx.Done():
			return
		}
		r.reload(ctx, watcher)
	}
}

// namedFilesChanged reports whether one has changed and then been left alone.
func (r *reloader) namedFilesChanged(ctx context.Context) bool {
	now := r.seen.Again()
	if now.Equal(r.seen) {
		return false
	}
	return retry.Sleep(ctx, configfile.Quiet) && now.Again().Equal(now)
}

func (r *reloader) reload(ctx context.Context, watcher *configfile.Watcher) {
	finished := r.refuseIfSlow()
	inUse := r.lastGood.sources.Seen().Again()
	next, c, err := r.readWhenWritten(ctx, watcher)
	if err == nil {
		err = errors.Join(configfile.CheckWhole(r.lastGood.text, next.text), next.sources.CheckWhole(r.lastGood.sources))
	}
	if err == nil {
		err = r.apply(next, c)
	}
	r.seen = next.sources.Seen()
	if err != nil && ctx.Err() == nil {
		r.seen = inUse.Join(r.seen)
		r.rotateInLastGood()
	}
	finished()
	switch {
	case ctx.Err() != nil:
	case err != nil:
		r.refuse(err)
	default:
		r.counters.SetConfigRefused(false)
		r.setup.log.Info("config reloaded", "file", r.setup.path, "jobs", len(r.jobs.applied.jobs))
	}
}

// rotateInLastGood gives the last good config its secrets as they are now, so that a
// mistake in an edit does not let them expire.
func (r *reloader) rotateInLastGood() {
	sources, rotated := r.lastGood.sources.WithFreshSecrets()
	if !rotated {
		return
	}
	c, err := sources.Replay().Parse(r.setup.path, r.lastGood.text)
	if err == nil {
		err = r.apply(reading{r.lastGood.text, sources}, c)
	}
	if err != nil {
		r.setup.log.Warn("rotated secrets are not in use", "err", err)
		return
	}
	r.setup.log.Info("the last good config has taken over rotated secrets")
}

// refuseIfSlow makes the file count as refused while a reload is held up.
func (r *reloader) refuseIfSlow() (finished func()) {
	reported := make(chan struct{})
	slow := time.AfterFunc(slowFile, func() {
		defer close(reported)
		r.refuse(fmt.Errorf("the reload has waited for %v, and goes on waiting: a program has a file open for writing, or a file system does not answer", slowFile))
	})
	return func() {
		if !slow.Stop() {
			<-reported // or this report could undo that of the reload
		}
	}
}

// readWhenWritten reads the config once nobody writes to any of its files.
func (r *reloader) readWhenWritten(ctx context.Context, watcher *configfile.Watcher) (reading, *config.Config, error) {
	next, c, err := r.read(watcher)
	if errors.Is(err, configfile.ErrBeingWritten) {
		r.setup.log.Info("the config file, or one that it names, is still being written, so its reload waits", "file", r.setup.path)
	}
	for errors.Is(err, configfile.ErrBeingWritten) && retry.Sleep(ctx, configfile.Quiet) {
		next, c, err = r.read(watcher)
	}
	return next, c, err
}

// read returns what it has read also with an error.
func (r *reloader) read(watcher *configfile.Watcher) (reading, *config.Config, error) {
	text, err := watcher.Read()
	next := reading{text, configfile.NewSources()}
	if err != nil {
		return next, nil, err
	}
	c, err := next.sources.Options().Parse(r.setup.path, text)
	if next.sources.BeingWritten() {
		return next, nil, configfile.ErrBeingWritten
	}
	return next, c, err
}

func (r *reloader) apply(next reading, c *config.Config) error {
	s := r.setup
	s.complete(c)
	removed, err := r.jobs.apply(c)
	if err != nil {
		return err
	}
	r.lastGood = next
	s.timeZone.Store(c.TimeZone)
	running := s.rotateSecrets(c)
	if keys := needRestart(running, c); len(keys) > 0 {
		s.log.Warn("config changes need a restart", "keys", strings.Join(keys, ", "))
	}
	if len(removed) > 0 {
		s.log.Warn("the config no longer has these jobs", "jobs", listSome(removed))
	}
	return nil
}

func (r *reloader) refuse(err error) {
	r.counters.SetConfigRefused(true)
	r.setup.log.Error("config not reloaded: the last good one stays in use", "file", r.setup.path, "err", err)
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])|([A-Z])([A-Z][a-z])`)

// needRestart names the changed keys that a reload does not apply.
func needRestart(running, read *config.Config) []string {
	var keys []string
	compare := func(section string, a, b reflect.Value) {
		for field, value := range a.Fields() {
			if !reflect.DeepEqual(value.Interface(), b.FieldByIndex(field.Index).Interface()) {
				keys = append(keys, section+"."+strings.ToLower(wordStart.ReplaceAllString(field.Name, "$1$3-$2$4")))
			}
		}
	}
	compare("leader", reflect.ValueOf(running.Leader), reflect.ValueOf(read.Leader))
	compare("http", reflect.ValueOf(running.HTTP), reflect.ValueOf(read.HTTP))
	compare("log", reflect.ValueOf(running.Log), reflect.ValueOf(read.Log))
	if running.KeepOutput != read.KeepOutput {
		keys = append(keys, "keep-output")
	}
	if running.ShutdownGrace != read.ShutdownGrace {
		keys = append(keys, "shutdown-grace")
	}
	return keys
}
