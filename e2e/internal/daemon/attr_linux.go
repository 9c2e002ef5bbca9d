package daemon

import "syscall"

// attributes end the process with the test binary, even one that timed out.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
