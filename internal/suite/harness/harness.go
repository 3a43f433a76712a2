// Package harness holds the types and the state that admission tables, gator suites and Rego unit tests share in a run.
package harness

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Case is one runnable test case.
type Case struct {
	// Test is the name of the case's gator test, table file or Rego package.
	Test, Name string
	Origin     manifest.Origin
	Skip       bool
	// Evaluate adds failures to caseResult. It returns an error if the case cannot be set up.
	Evaluate func(ctx context.Context, caseResult *result.Case) error
}

// FullName returns "Test/Name", or the one of the two that is not empty.
func (c *Case) FullName() string { return strings.Trim(c.Test+"/"+c.Name, "/") }

// Run evaluates c unless it is skipped, and returns its status and duration.
func (c *Case) Run(ctx context.Context) result.Case {
	caseResult := result.Case{Name: c.FullName(), Line: c.Origin.Line, Status: result.Skipped}
	if c.Skip {
		return caseResult
	}
	start := time.Now()
	switch err := c.Evaluate(ctx, &caseResult); {
	case err != nil:
		caseResult.Status, caseResult.Failures = result.Errored, []string{err.Error()}
	case len(caseResult.Failures) > 0:
		caseResult.Status = result.Failed
	default:
		caseResult.Status = result.Passed
	}
	caseResult.Seconds = time.Since(start).Seconds()
	return caseResult
}

// Harness is the state of one run. It is safe for concurrent use.
type Harness struct {
	// Engines are the engines to run for a template that has both. It must not be empty.
	Engines           []admission.Engine
	Explain, Coverage bool
	Recorder          *Recorder
	Loader            simulator.Loader
	Parser            manifest.Parser

	// Each file is read once, so tests that name one template share its object and its compilation.
	kubectlFiles, gatorFiles Memo[string, []*manifest.Object]
}

// ForEachEngine calls run for each engine, or only for the first if the simulator that run returns has no template
// with both engines. With several engines, it prefixes each new failure of caseResult with the engine.
func (h *Harness) ForEachEngine(caseResult *result.Case, run func(admission.Engine) (*simulator.Simulator, error)) error {
	for _, engine := range h.Engines {
		failureCount := len(caseResult.Failures)
		sim, err := run(engine)
		if err != nil || sim == nil || !sim.Constraints.HasBothEngines() || len(h.Engines) == 1 {
			return err
		}
		for i := failureCount; i < len(caseResult.Failures); i++ {
			caseResult.Failures[i] = "with " + string(engine) + ": " + caseResult.Failures[i]
		}
	}
	return nil
}

// Admit evaluates request and records its coverage. With Explain, it adds steps and print output to caseResult.
func (h *Harness) Admit(
	ctx context.Context, sim *simulator.Simulator, request admission.Request, caseResult *result.Case,
) (*admission.Verdict, error) {
	request.Explain = h.Explain || h.Coverage // Calls to print are evaluated only with Explain.
	if h.Coverage {
		request.Tracer = h.Recorder.Lines
	}
	verdict, err := sim.Admit(ctx, request)
	if err != nil {
		return nil, err
	}
	h.Recorder.RecordVerdict(verdict)
	if h.Explain {
		caseResult.Steps = append(caseResult.Steps, verdict.Steps...)
		caseResult.Prints = append(caseResult.Prints, verdict.Prints...)
	}
	return verdict, nil
}

// FormatList returns each item on a new indented line, for appending to a failure message.
func FormatList[T any](items []T) string {
	var list strings.Builder
	for _, item := range items {
		fmt.Fprintf(&list, "\n  %v", item)
	}
	return list.String()
}
