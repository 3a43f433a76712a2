// Package table loads and runs admission tables.
package table

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/open-policy-agent/frameworks/constraint/pkg/externaldata"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/admission/redact"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/offline"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
)

// APIVersion and Kind identify a table document.
const (
	APIVersion = "tenantgate.dev/v1alpha1"
	Kind       = "AdmissionTable"
)

// Table is an admission table with every path read and every patch applied.
type Table struct {
	// Policies are nil when the table tests the built-in library.
	Policies []*manifest.Object
	// Server is true if the API server's stages run too.
	Server bool
	// Environment is shared by the cases that set no settings, inventory or parameters.
	Environment *Environment
	Cases       []*Case

	harness *harness.Harness
}

// Environment is the simulated cluster that a case runs in.
type Environment struct {
	Settings *pack.Settings
	// Inventory holds the objects as declared, without the API server's defaults.
	Inventory []*manifest.Object
	// Policies are the table's, with the parameters that a case sets.
	Policies []*manifest.Object

	simulators harness.Memo[simulatorKey, *simulator.Simulator]
}

type simulatorKey struct {
	engine admission.Engine
	server bool
}

// Case is one case of a table.
type Case struct {
	Name        string
	Origin      manifest.Origin
	Skip        bool
	Environment *Environment
	Request     admission.Request
	Expect      Expectation
}

// IsMalformed reports whether an API server would reject the request's objects for their field types, before admission.
func (c *Case) IsMalformed() bool {
	return slices.ContainsFunc([]*manifest.Object{c.Request.Object, c.Request.OldObject}, func(object *manifest.Object) bool {
		return object != nil && manifest.New(object.DeepCopy().Object).ValidateTypes() != nil
	})
}

// Load returns the table in document, and a runnable case for each of its cases. A case with an empty expect is an
// error unless allowEmptyExpect is true.
func Load(h *harness.Harness, document manifest.Document, allowEmptyExpect bool) (t *Table, cases []*harness.Case, err error) {
	var spec Spec
	if err := document.Decode(&spec); err != nil {
		return nil, nil, err
	}
	if len(spec.Cases) == 0 {
		return nil, nil, document.Origin.Errorf("the table has no cases")
	}
	t, err = newTable(h, document)
	if err != nil {
		return nil, nil, err
	}
	test := strings.TrimSuffix(filepath.Base(document.Origin.File), filepath.Ext(document.Origin.File))
	names := map[string]manifest.Origin{}
	for i, caseDocument := range document.Field("cases").Items() {
		c, err := t.newCase(caseSource{spec.Cases[i], caseDocument, spec.SharedSpec, document}, allowEmptyExpect)
		if err != nil {
			return nil, nil, err
		}
		if first, exists := names[c.Name]; exists {
			return nil, nil, c.Origin.Errorf("the case at line %d has this name too", first.Line)
		}
		names[c.Name] = c.Origin
		t.Cases = append(t.Cases, c)
		cases = append(cases, &harness.Case{
			Test: test, Name: c.Name, Origin: c.Origin, Skip: c.Skip,
			Evaluate: func(ctx context.Context, caseResult *result.Case) error { return t.runCase(ctx, c, caseResult) },
		})
	}
	return t, cases, nil
}

func newTable(h *harness.Harness, document manifest.Document) (t *Table, err error) {
	t = &Table{harness: h, Server: document.Field("server").Value == true}
	if policies := document.Field("policies"); policies.Value != nil {
		t.Policies, err = t.readSources(policies)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(t.Policies, simulator.IsPolicy) {
			return nil, policies.Origin.Errorf("the policies hold no constraint, mutator or native policy")
		}
		t.harness.Recorder.RecordInlinePolicies(t.Policies, document.Origin.File)
		// Only the API server runs native policies.
		isGatekeeperPolicy := func(o *manifest.Object) bool { return simulator.IsPolicy(o) && !native.IsPolicyOrBinding(o) }
		t.Server = t.Server || !slices.ContainsFunc(t.Policies, isGatekeeperPolicy)
	}
	t.Environment, err = t.extendEnvironment(&Environment{Settings: packs.Catalog().DefaultSettings(), Policies: t.Policies}, document)
	return t, err
}

// extendEnvironment returns environment with the settings and inventory of document, which is a table or a case.
func (t *Table) extendEnvironment(environment *Environment, document manifest.Document) (*Environment, error) {
	settings, inventory := document.Field("settings"), document.Field("inventory")
	if settings.Value == nil && inventory.Value == nil {
		return environment, nil
	}
	added, err := t.readSources(inventory)
	if err != nil {
		return nil, err
	}
	extended := &Environment{Settings: environment.Settings, Policies: environment.Policies}
	extended.Inventory = slices.Concat(environment.Inventory, added)
	switch path, isPath := settings.Value.(string); {
	case settings.Value == nil:
	case t.Policies != nil:
		err = settings.Origin.Errorf("settings belong to the built-in library, and this table has its own policies")
	case isPath:
		extended.Settings, err = packs.LoadSettings(harness.ResolveReference(settings.Origin, path))
	default:
		extended.Settings, err = packs.Catalog().ParseSettings(settings)
	}
	return extended, err
}

func (t *Table) readSources(list manifest.Document) ([]*manifest.Object, error) {
	var all []*manifest.Object
	for _, source := range list.Items() {
		var objects []*manifest.Object
		var err error
		if path, isPath := source.Value.(string); isPath {
			objects, err = t.harness.ReadObjects(source.Origin, path)
		} else {
			objects, err = source.Objects()
			kube.SetDefaultNamespace(objects, "")
		}
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

func (t *Table) loadSimulator(environment *Environment, key simulatorKey) (*simulator.Simulator, error) {
	return environment.simulators.Get(key, func() (*simulator.Simulator, error) {
		sim, err := t.harness.Loader.Load(simulator.Options{
			Policies: environment.Policies, Library: offline.NewLibraryBuilder(environment.Settings),
			Objects: environment.Inventory, Engine: key.engine, Server: key.server,
		})
		if err != nil || environment != t.Environment {
			return sim, err
		}
		t.harness.Recorder.RecordPolicies(sim, t.Policies)
		return sim, t.checkRunnable(sim)
	})
}

// checkRunnable returns an error if no policy of sim can run for any case of t.
func (t *Table) checkRunnable(sim *simulator.Simulator) (err error) {
	for _, c := range t.Cases {
		err = sim.CheckRunnable(c.Request.Point)
		if err == nil {
			break
		}
	}
	return err
}

// loadCaseSimulator returns the simulator for c, which is one of t.Cases.
func (t *Table) loadCaseSimulator(c *Case, engine admission.Engine) (*simulator.Simulator, error) {
	// Coverage counts the table's policies even if every case has its own environment.
	key := simulatorKey{engine, t.Server}
	if _, err := t.loadSimulator(t.Environment, key); err != nil {
		return nil, err
	}
	return t.loadSimulator(c.Environment, key)
}

// Admit returns the verdict for c under the run's first engine, and a redactor for the Secrets that it may quote.
func (t *Table) Admit(ctx context.Context, c *Case) (*admission.Verdict, *redact.Redactor, error) {
	sim, err := t.loadCaseSimulator(c, t.harness.Engines[0])
	if err != nil {
		return nil, nil, err
	}
	verdict, err := sim.Admit(ctx, c.Request)
	if err != nil {
		return nil, nil, err
	}
	return verdict, sim.NewRedactor(c.Request, verdict), nil
}

func (t *Table) runCase(ctx context.Context, c *Case, caseResult *result.Case) error {
	return t.harness.ForEachEngine(caseResult, func(engine admission.Engine) (*simulator.Simulator, error) {
		sim, err := t.loadCaseSimulator(c, engine)
		if err != nil {
			return nil, err
		}
		request := c.Request
		verdict, err := t.harness.Admit(ctx, sim, request, caseResult)
		if err != nil {
			return nil, err
		}
		caseResult.Failures = append(caseResult.Failures, c.Expect.ListFailures(verdict, sim.NewRedactor(request, verdict))...)
		if t.Policies == nil && t.harness.Coverage {
			t.recordFallbackCoverage(ctx, c)
		}
		if len(verdict.Patch) == 0 {
			return sim, nil
		}
		// Mutation must be idempotent: the API server may reinvoke a webhook, and a client may resubmit the result.
		request.Object = verdict.Object
		second, err := sim.Admit(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("on a second pass: %w", err)
		}
		for _, change := range second.Patch {
			caseResult.Failf("a second pass changes the object again: %s", change)
		}
		if verdict.Allowed() && !second.Allowed() {
			caseResult.Failf("a second pass denies the mutated object%s", harness.FormatList(second.Violations))
		}
		return sim, nil
	})
}

func (s Stub) buildResponse(keys []string) externaldata.Response {
	response := externaldata.Response{Idempotent: true, SystemError: s.SystemError}
	for _, key := range keys {
		if value, found := s.Values[key]; found || s.Errors[key] != "" {
			response.Items = append(response.Items, externaldata.Item{Key: key, Value: value, Error: s.Errors[key]})
		}
	}
	return response
}
