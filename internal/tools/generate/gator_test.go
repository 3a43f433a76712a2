package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/testutil"
)

func TestUpstreamGatorPassesEveryTable(t *testing.T) {
	t.Chdir("../../..")
	directory := t.TempDir()
	if err := generateFiles(t.Context(), directory); err != nil {
		t.Fatal(err)
	}
	out, err := exec.CommandContext(t.Context(), testutil.GatorPath(t), "verify", "-v", filepath.Join(directory, gatorDirectory, "...")).CombinedOutput()
	if err != nil {
		for line := range strings.Lines(string(out)) {
			if !strings.Contains(line, "=== RUN") && !strings.Contains(line, "--- PASS") {
				t.Log(strings.TrimRight(line, "\n"))
			}
		}
		t.Fatal(err)
	}
	cases := strings.Count(string(out), "    --- PASS")
	if cases < 400 {
		t.Errorf("gator passed %d cases, expected at least 400", cases)
	}
}
