// Package gator loads gator suites, and runs them as `gator verify` does.
package gator

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/constraints"
	"github.com/tenantgate/tenantgate/internal/admission/redact"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
)

// Group and Kind identify a Suite document.
const (
	Group = "test.gatekeeper.sh"
	Kind  = "Suite"
)

// Suite is the file that `gator verify` reads.
type Suite struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Name            string            `json:"name,omitempty"`
	Skip            bool              `json:"skip,omitempty"`
	Tests           []Test            `json:"tests"`
}

// Test is one constraint and its cases.
type Test struct {
	Name       string `json:"name"`
	Template   string `json:"template"`
	Constraint string `json:"constraint"`
	Expansion  string `json:"expansion,omitempty"`
	Invalid    bool   `json:"invalid,omitempty"`
	Skip       bool   `json:"skip,omitempty"`
	Cases      []Case `json:"cases,omitempty"`
}

// Case is one object and the assertions about its violations.
type Case struct {
	Name       string      `json:"name"`
	Object     string      `json:"object"`
	Inventory  []string    `json:"inventory,omitempty"`
	Assertions []Assertion `json:"assertions"`
	Skip       bool        `json:"skip,omitempty"`
}

// Assertion counts the violations whose message matches a regular expression.
type Assertion struct {
	// Violations is a number, "yes" or "no". The default is "yes".
	Violations *intstr.IntOrString `json:"violations,omitempty"`
	Message    string              `json:"message,omitempty"`
}

type testRunner struct {
	Test
	harness    *harness.Harness
	origin     manifest.Origin
	simulators harness.Memo[admission.Engine, *simulator.Simulator]
}

// Load returns the cases of the suite in document. The files that it refers to are read when a case runs.
func Load(h *harness.Harness, document manifest.Document) (cases []*harness.Case, err error) {
	document, err = document.Redecode(manifest.Gator)
	if err != nil {
		return nil, err
	}
	var suite Suite
	if err := document.Decode(&suite); err != nil {
		return nil, err
	}
	if len(suite.Tests) == 0 {
		return nil, document.Origin.Errorf("the suite has no tests")
	}
	for i, testSpec := range suite.Tests {
		test := &testRunner{Test: testSpec, harness: h, origin: document.Origin.At("tests", strconv.Itoa(i))}
		skip := suite.Skip || test.Skip
		if test.Invalid {
			h.Recorder.RecordInputFile(harness.ResolveReference(test.origin, test.Constraint))
		}
		if test.Invalid || len(test.Cases) == 0 {
			cases = append(cases, &harness.Case{Test: test.Name, Origin: test.origin, Skip: skip, Evaluate: test.checkLoading})
			continue
		}
		for j, caseSpec := range test.Cases {
			h.Recorder.RecordInputFile(harness.ResolveReference(test.origin, caseSpec.Object))
			origin := test.origin.At("cases", strconv.Itoa(j))
			c := &harness.Case{Test: test.Name, Name: caseSpec.Name, Origin: origin, Skip: skip || caseSpec.Skip}
			c.Evaluate = func(ctx context.Context, caseResult *result.Case) error {
				return test.runCase(ctx, c.Origin, caseSpec, caseResult)
			}
			cases = append(cases, c)
		}
	}
	return cases, nil
}

func (t *testRunner) loadSimulator(engine admission.Engine) (*simulator.Simulator, error) {
	return t.simulators.Get(engine, func() (*simulator.Simulator, error) {
		template, templateErr := t.readFirstObject("template", t.Template, "templates.gatekeeper.sh")
		constraint, constraintErr := t.readFirstObject("constraint", t.Constraint, "constraints.gatekeeper.sh")
		expansions, expansionErr := t.readExpansions()
		if err := errors.Join(templateErr, constraintErr, expansionErr); err != nil {
			return nil, err
		}
		objects := append(slices.Clone(expansions), template, constraint)
		sim, err := t.harness.Loader.Load(simulator.Options{Policies: objects, Engine: engine})
		if err == nil {
			t.harness.Recorder.RecordPolicies(sim, objects)
		}
		return sim, err
	})
}

// readFirstObject returns the first object of the file at path, which is the only one that gator reads. The object must
// be in the API group.
func (t *testRunner) readFirstObject(field, path, group string) (*manifest.Object, error) {
	if path == "" {
		return nil, t.origin.Errorf("the test names no %s", field)
	}
	objects, err := t.harness.ReadGatorObjects(t.origin.At(field), path)
	if err != nil {
		return nil, err
	}
	if objects[0].GroupVersionKind().Group != group {
		return nil, t.origin.At(field).Errorf("%s starts with %s, which is not a %s", path, objects[0].Title(), field)
	}
	return objects[0], nil
}

func (t *testRunner) readExpansions() ([]*manifest.Object, error) {
	if t.Expansion == "" {
		return nil, nil
	}
	objects, err := t.harness.ReadGatorObjects(t.origin.At("expansion"), t.Expansion)
	for _, object := range objects {
		if !object.Is("expansion.gatekeeper.sh", "ExpansionTemplate") {
			return nil, object.Origin.Errorf("%s is not an ExpansionTemplate", object.Title())
		}
	}
	return slices.Clone(objects), err
}

// checkLoading runs a test without cases: its policies must load or, with Invalid, fail schema validation.
func (t *testRunner) checkLoading(_ context.Context, caseResult *result.Case) error {
	return t.harness.ForEachEngine(caseResult, func(engine admission.Engine) (*simulator.Simulator, error) {
		sim, err := t.loadSimulator(engine)
		switch {
		case t.Invalid && err == nil:
			caseResult.Failf("the constraint is valid; expected its template's schema to reject it")
		case t.Invalid && errors.Is(err, constraints.ErrSchema):
			err = nil
		}
		return sim, err
	})
}

func (t *testRunner) runCase(ctx context.Context, origin manifest.Origin, c Case, caseResult *result.Case) error {
	if len(c.Assertions) == 0 {
		return origin.Errorf("the case expects nothing: it has no assertions")
	}
	request, err := t.newRequest(origin, c)
	if err != nil {
		return err
	}
	var inventory []*manifest.Object
	for _, path := range c.Inventory {
		objects, err := t.harness.ReadGatorObjects(origin.At("inventory"), path)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if object.GetAPIVersion() == "" {
				return object.Origin.Errorf("the object has no apiVersion")
			}
		}
		inventory = append(inventory, objects...)
	}
	return t.harness.ForEachEngine(caseResult, func(engine admission.Engine) (*simulator.Simulator, error) {
		sim, err := t.loadSimulator(engine)
		if err != nil {
			return nil, err
		}
		sim = sim.WithInventory(admission.NewInventory(inventory))
		verdict, err := t.harness.Admit(ctx, sim, request, caseResult)
		redactor := sim.NewRedactor(request, verdict)
		for i := 0; err == nil && i < len(c.Assertions); i++ {
			err = c.Assertions[i].checkCount(origin.Within("assertions", strconv.Itoa(i)), verdict.Violations, redactor, caseResult)
		}
		return sim, err
	})
}

func (t *testRunner) newRequest(origin manifest.Origin, c Case) (admission.Request, error) {
	if c.Object == "" {
		return admission.Request{}, origin.Errorf("the case names no object")
	}
	objects, err := t.harness.ReadGatorObjects(origin.At("object"), c.Object)
	if err != nil {
		return admission.Request{}, err
	}
	if len(objects) > 1 {
		return admission.Request{}, origin.At("object").Errorf("%s holds %d objects; a case takes one", c.Object, len(objects))
	}
	return admission.NewRequest(admission.Gator, objects[0])
}

func (a Assertion) checkCount(
	origin manifest.Origin, violations []admission.Violation, redactor *redact.Redactor, caseResult *result.Case,
) error {
	pattern, err := regexp.Compile(a.Message)
	if err != nil {
		return origin.At("message").Errorf("message: %w", err)
	}
	matchCount := 0
	for _, violation := range violations {
		if pattern.MatchString(violation.Unredacted().Message) {
			matchCount++
		}
	}
	var isSatisfied bool
	var expected string
	switch count := a.Violations; {
	case count == nil || count.StrVal == "yes":
		isSatisfied, expected = matchCount > 0, "at least 1"
	case count.StrVal == "no" || count.Type == intstr.Int && count.IntVal >= 0:
		isSatisfied, expected = matchCount == int(count.IntVal), strconv.Itoa(int(count.IntVal))
	default:
		return origin.At("violations").Errorf("violations: expected yes, no or a count, got %s", count)
	}
	if isSatisfied {
		return nil
	}
	failure := fmt.Sprintf("violations: expected %s, got %d", expected, matchCount)
	if a.Message != "" {
		failure = fmt.Sprintf("violations matching %q: expected %s, got %d", redactor.RedactText(a.Message), expected, matchCount)
	}
	caseResult.Failures = append(caseResult.Failures, failure+harness.FormatList(violations))
	return nil
}
