//go:build unix

// Command measure runs a program and writes its wall time in seconds and peak memory in megabytes to a file. It is a separate
// process because Linux includes a parent's memory in its child's peak, and the benchmarks keep their input in memory.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

func main() {
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	start := time.Now()
	if err := cmd.Run(); cmd.ProcessState == nil {
		log.Fatal(err)
	}
	seconds := time.Since(start).Seconds()
	resources, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	megabytes := float64(resources.Maxrss) / 1024
	if runtime.GOOS == "darwin" {
		megabytes /= 1024
	}
	if err := os.WriteFile(os.Args[1], fmt.Appendln(nil, seconds, megabytes), 0o644); err != nil {
		log.Fatal(err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
}
