//go:build !linux

package testcluster

import "syscall"

// Only Linux supports a parent-death signal.
func newProcessAttributes() *syscall.SysProcAttr { return nil }
