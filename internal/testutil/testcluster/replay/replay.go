// Package replay sends the cases of admission tables to a real API server, and compares its responses with the offline
// verdicts.
package replay

import (
	"path/filepath"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/suite"
	"github.com/tenantgate/tenantgate/internal/suite/table"
	"github.com/tenantgate/tenantgate/internal/testutil/testcluster"
)

// RunTables replays the tables of the built-in library's constraints under the paths:
// with Gatekeeper alone, with the fallback policies alone, and with both. It installs each
// table's settings and stores its inventory, so give it a cluster of its own that
// already has the CRDs that the tables use.
func RunTables(t *testing.T, c *testcluster.Cluster, paths ...string) {
	t.Helper()
	plan, err := suite.Load(paths, suite.Options{})
	requireNoError(t, err)
	s := newReplayer(t, c)
	var replayed, skipped int
	for _, file := range plan.Files {
		if file.Table == nil || file.Table.Policies != nil || file.Table.Server {
			continue
		}
		t.Run(filepath.Base(file.Path), func(t *testing.T) {
			for _, tableCase := range file.Table.Cases {
				t.Run(tableCase.Name, func(t *testing.T) {
					defer func() {
						if t.Skipped() {
							skipped++
						} else {
							replayed++
						}
					}()
					if reason := findSkipReason(tableCase); reason != "" {
						t.Skip(reason)
					}
					offline, _, err := file.Table.Admit(t.Context(), tableCase)
					requireNoError(t, err)
					s.loadEnvironment(t, tableCase.Environment)
					s.replay(t, tableCase, offline)
				})
			}
		})
	}
	t.Logf("%d cases replayed; %d cannot reach admission on an API server", replayed, skipped)
	if replayed <= skipped {
		t.Error("most cases were not replayed")
	}
}

func findSkipReason(c *table.Case) string {
	switch {
	case c.Skip:
		return "the table skips it"
	case c.IsMalformed():
		return "the API server would not decode it"
	case c.Request.Point == admission.Audit:
		return "audit is not a request"
	case c.Request.Header.Operation == admissionv1.Connect:
		return "there is no kubelet to connect to"
	case len(c.Request.Providers) > 0:
		return "its provider is a stub"
	}
	return ""
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
