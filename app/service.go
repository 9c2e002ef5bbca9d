package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/leader"
)

// This file keeps the file backend's default role to one service. The first service to write
// there records itself. Another that gives no role is then refused, since the two would run each
// other's stored jobs. One that names the role means to share it, and is let in.

var errRoleInUse = errors.New("the default role is in use")

// service tells one service from another. It has one of its fields, and is a stored format.
type service struct {
	// Config is the path of the config file. It starts from leader.dir, so the two can move together.
	Config string `json:"config,omitempty"`
	// Program is the main package of a Go program that has no config file.
	Program string `json:"program,omitempty"`
}

// serviceOf returns this process's service. dir is leader.dir, as an absolute path.
func serviceOf(configFile, dir string) service {
	if configFile == "" {
		return thisProgram()
	}
	path, _ := filepath.Abs(configFile) // it has not failed for the config's own paths
	if relative, err := filepath.Rel(dir, path); err == nil {
		path = relative
	}
	return service{Config: path}
}

// thisProgram is the same for each build of a program, wherever its executable is.
func thisProgram() service {
	// Go has this name for a package that was given as a list of files.
	if info, ok := debug.ReadBuildInfo(); ok && info.Path != "" && info.Path != "command-line-arguments" {
		return service{Program: info.Path}
	}
	return service{Program: filepath.Base(os.Args[0])}
}

// roleClaim is one service's claim to the default role.
type roleClaim struct {
	record backend.Record[[]byte]
	// dir is leader.dir, as an absolute path.
	dir string
	own service
	// namesRole says that the config spells the role out.
	namesRole bool
}

// guardDefaultRole returns b and no claim, unless that has the file backend's default role. The claim to
// the role is then taken before each write of the lock, the ledger or the mailbox. configFile is
// empty for a program that has none. If another service has the role already, b is closed.
func guardDefaultRole(b *leader.Backend, c config.Leader, configFile string) (*leader.Backend, *roleClaim, error) {
	store := *backend.Unwrap(b)
	if store.Service == nil || store.Role != defaults.Role {
		return b, nil, nil
	}
	dir := filepath.Dir(store.Location)
	claim := &roleClaim{record: store.Service, dir: dir, own: serviceOf(configFile, dir), namesRole: c.Role != ""}
	if _, err := claim.check(context.Background()); errors.Is(err, errRoleInUse) { // any other fault comes again with a write
		b.Close()
		return nil, nil, err
	}
	store.Lock = claimedRecord[backend.Lock]{store.Lock, claim}
	store.Ledger = claimedRecord[[]byte]{store.Ledger, claim}
	store.Mailbox = claimedRecord[[]byte]{store.Mailbox, claim}
	return backend.Wrap(&store), claim, nil
}

// check returns errRoleInUse if another service has the role. It writes nothing.
func (c *roleClaim) check(ctx context.Context) (isFree bool, _ error) {
	found, err := c.record.Load(ctx)
	if err != nil {
		return false, err
	}
	if found.Version == backend.Missing {
		return true, nil
	}
	file := filepath.Join(c.dir, defaults.Role, "service.json")
	var holder service
	if err := json.Unmarshal(found.Value, &holder); err != nil {
		return false, fmt.Errorf("%s is damaged, so remove it: %w", file, err)
	}
	if c.namesRole || holder == c.own || c.isOwnFile(holder.Config) {
		return false, nil
	}
	name := "the program " + holder.Program
	if holder.Config != "" {
		name = "the config " + c.absolute(holder.Config)
	}
	return false, fmt.Errorf("%w by %s, and two services on one role would run each other's jobs: set leader.role to a name for this service. "+
		"If it is the same service, set leader.role to %q, or remove %s", errRoleInUse, name, defaults.Role, file)
}

func (c *roleClaim) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.dir, path)
}

// isOwnFile reports whether a recorded path leads to this service's config file, as through a link.
func (c *roleClaim) isOwnFile(path string) bool {
	if path == "" || c.own.Config == "" {
		return false
	}
	own, ownErr := os.Stat(c.absolute(c.own.Config))
	other, otherErr := os.Stat(c.absolute(path))
	return ownErr == nil && otherErr == nil && os.SameFile(own, other)
}

// take is check, and records this service if the role is free.
func (c *roleClaim) take(ctx context.Context) error {
	isFree, err := c.check(ctx)
	if !isFree {
		return err
	}
	value, _ := json.Marshal(c.own) // text always encodes
	_, err = c.record.Swap(ctx, backend.Missing, value)
	if errors.Is(err, backend.ErrConflict) {
		_, err = c.check(ctx)
	}
	return err
}

// takeAtStart refuses the later of two services that start together. A fault
// of the disk does not stop the start, since each write takes the claim again.
func (c *roleClaim) takeAtStart(ctx context.Context) error {
	if err := c.take(ctx); errors.Is(err, errRoleInUse) {
		return err
	}
	return nil
}

// claimedRecord is a record that only a service with the role can write.
type claimedRecord[T any] struct {
	backend.Record[T]
	claim *roleClaim
}

func (r claimedRecord[T]) Swap(ctx context.Context, old backend.Version, value T) (backend.Version, error) {
	if err := r.claim.take(ctx); err != nil {
		return backend.Missing, err
	}
	return r.Record.Swap(ctx, old, value)
}
