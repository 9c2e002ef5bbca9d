//go:build unix

package pgserver

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestFrozenServerDoesNotOutliveAKilledTestBinary(t *testing.T) {
	if os.Getenv("PGSERVER_VICTIM") != "" {
		s := Start(t)
		s.Freeze(t)
		fmt.Println("frozen", s.Addr(), s.dir)
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	victim := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "PGSERVER_VICTIM=1")
	out, err := victim.Output()
	if err == nil {
		t.Skipf("%s", out)
	}
	_, report, _ := strings.Cut(string(out), "frozen ")
	addr, dir, ok := strings.Cut(strings.TrimSpace(report), " ")
	if !ok {
		t.Fatalf("%v\n%s", err, out)
	}
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, dialErr := net.Dial("tcp", addr)
		if dialErr == nil {
			_ = conn.Close()
		}
		if _, err := os.Stat(dir); os.IsNotExist(err) && dialErr != nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s or the server on %s is still there", dir, addr)
		}
	}
}
