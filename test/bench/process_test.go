//go:build unix

package bench

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"go.yaml.in/yaml/v2"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

// command is a program and its arguments.
type command []string

// usage is the wall time and peak memory of one process.
type usage struct {
	seconds, megabytes float64
}

func buildBinary(b *testing.B) string {
	b.Helper()
	return buildPackage(b, "cmd/tenantgate")
}

func buildPackage(b *testing.B, name string) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), filepath.Base(name))
	testutil.RunGo(b, "build", "-o", path, "github.com/tenantgate/tenantgate/"+name)
	return path
}

// runForOutput runs c and returns its stdout. It accepts exit code 1, which indicates a denial.
func (c command) runForOutput(b *testing.B) []byte {
	b.Helper()
	out, err := exec.CommandContext(b.Context(), c[0], c[1:]...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && (exit.ExitCode() != 1 || len(out) == 0) {
		b.Fatalf("%v: %v\n%s", c, err, exit.Stderr)
	} else if !ok && err != nil {
		b.Fatal(err)
	}
	return out
}

func (c command) measureUsage(b *testing.B, measurer string) (measured usage) {
	b.Helper()
	path := measurer + ".out"
	slices.Concat(command{measurer, path}, c).runForOutput(b)
	measurements, err := os.ReadFile(path)
	if err == nil {
		_, err = fmt.Sscan(string(measurements), &measured.seconds, &measured.megabytes)
	}
	if err != nil {
		b.Fatal(err)
	}
	return measured
}

// measureCommands returns the median usage of each command. It interleaves them, so that system load affects all equally.
func measureCommands(b *testing.B, roundCount int, commands ...command) []usage {
	b.Helper()
	seconds, megabytes := make([][]float64, len(commands)), make([][]float64, len(commands))
	measurer := buildPackage(b, "test/bench/measure")
	for b.Loop() {
		for range roundCount {
			for i, c := range commands {
				measured := c.measureUsage(b, measurer)
				seconds[i], megabytes[i] = append(seconds[i], measured.seconds), append(megabytes[i], measured.megabytes)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	medians := make([]usage, len(commands))
	for i := range medians {
		medians[i] = usage{computeMedian(seconds[i]), computeMedian(megabytes[i])}
	}
	return medians
}

func computeMedian(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// compareCommands reports the time and memory of first and second, and the ratios of second to first.
func compareCommands(b *testing.B, roundCount int, name, otherName string, first, second command) {
	b.Helper()
	measured := measureCommands(b, roundCount, first, second)
	for i, label := range []string{name, otherName} {
		b.ReportMetric(measured[i].seconds, label+"-s")
		b.ReportMetric(measured[i].megabytes, label+"-MB")
	}
	b.ReportMetric(measured[1].seconds/measured[0].seconds, "x-time")
	b.ReportMetric(measured[1].megabytes/measured[0].megabytes, "x-memory")
}

// writeObjects writes objects to one temporary YAML file, and returns its path.
func writeObjects(b *testing.B, objects ...[]*manifest.Object) string {
	b.Helper()
	var stream []byte
	for _, object := range slices.Concat(objects...) {
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			b.Fatal(err)
		}
		stream = append(append(stream, "---\n"...), document...)
	}
	return writeText(b, stream)
}

func writeText(b *testing.B, text []byte) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), "objects.yaml")
	if err := os.WriteFile(path, text, 0o644); err != nil {
		b.Fatal(err)
	}
	return path
}
