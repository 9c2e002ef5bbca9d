//go:build linux

package rig

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const diskBytes = 4 << 20

// Disk is a small file system that a test can fill.
type Disk struct {
	Dir string
	t   testing.TB
}

// NewDisk mounts a tmpfs in a namespace of its own, which needs no privilege and
// ends with the test. The error says why this machine does not allow that.
func NewDisk(t testing.TB) (*Disk, error) {
	t.Helper()
	dir := t.TempDir()
	script := fmt.Sprintf(`mount -t tmpfs -o size=%d tmpfs "$0" && echo mounted && read _`, diskBytes)
	cmd := exec.Command("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, dir)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	leash, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if !bufio.NewScanner(output).Scan() {
		err := cmd.Wait()
		return nil, fmt.Errorf("mounting a tmpfs in a user namespace: %w: %s", err, &complaint)
	}
	t.Cleanup(func() {
		leash.Close()
		_ = cmd.Wait() // read fails at the end of its input
	})
	return &Disk{fmt.Sprintf("/proc/%d/root%s", cmd.Process.Pid, dir), t}, nil
}

// Fill leaves no room but what a write in progress gives back, which a second
// call takes.
func (d *Disk) Fill() {
	d.t.Helper()
	f, err := os.OpenFile(filepath.Join(d.Dir, "ballast"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(d.t, err)
	defer f.Close()
	if _, err := f.Write(make([]byte, diskBytes+1)); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk: %v; want ENOSPC", err)
	}
}

// Free undoes Fill.
func (d *Disk) Free() {
	d.t.Helper()
	must(d.t, os.Remove(filepath.Join(d.Dir, "ballast")))
}
