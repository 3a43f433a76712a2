package testcluster

import "syscall"

// newProcessAttributes kills a child when its parent exits, even if a timeout or a panic skips the test's cleanup.
func newProcessAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
