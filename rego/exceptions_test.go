package rego_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/offline"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/suite"
	"github.com/tenantgate/tenantgate/internal/suite/table"
)

// Every rule of every policy, and of its fallback policy, must check for exceptions.
func TestEveryPolicyCanBeExcepted(t *testing.T) {
	plan, err := suite.Load([]string{"../testdata"}, suite.Options{})
	requireNoError(t, err)
	var loader simulator.Loader
	exceptedKinds := map[string]bool{}
	for _, file := range plan.Files {
		if file.Table == nil || file.Table.Policies != nil {
			continue
		}
		simulators := map[*table.Environment]*simulator.Simulator{}
		for _, c := range file.Table.Cases {
			// A ClusterPolicy has no namespace, so no exception applies to it.
			if c.Skip || len(c.Expect.Violations) == 0 || c.Request.Namespace() == "" && c.Request.Subject().GetKind() != "Namespace" {
				continue
			}
			if simulators[c.Environment] == nil {
				settings := *c.Environment.Settings
				settings.Exceptions = []pack.Exception{{Namespaces: []string{"*"}, Until: "2999-01-01", Reason: "a test"}}
				simulators[c.Environment], err = loader.Load(simulator.Options{Library: offline.NewLibraryBuilder(&settings), Objects: c.Environment.Inventory, Server: !c.IsMalformed()})
				requireNoError(t, err)
			}
			verdict, err := simulators[c.Environment].Admit(t.Context(), c.Request)
			requireNoError(t, err)
			for _, expected := range c.Expect.Violations {
				exceptedKinds[expected.Kind] = true
			}
			for _, v := range verdict.Violations {
				isViolatedPolicy := func(fallback native.FallbackPolicy) bool { return fallback.Name.Name == v.Constraint }
				if strings.HasPrefix(v.Kind, "K8s") || slices.ContainsFunc(simulators[c.Environment].Native.ListFallbackPolicies(), isViolatedPolicy) {
					t.Errorf("%s: %s: %s", c.Origin, c.Name, v)
				}
			}
		}
	}
	for _, policy := range packs.Catalog().Policies() {
		if !exceptedKinds[policy.Kind] {
			t.Errorf("no case shows %s excepted", policy.Kind)
		}
	}
}
