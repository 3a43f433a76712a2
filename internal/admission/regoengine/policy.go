package regoengine

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
)

// Policy is a Program with the parameters of one constraint. It is safe for concurrent use.
type Policy struct {
	program        *Program
	parameters     any
	parametersTerm *ast.Term

	evaluationCount atomic.Int64
	analyses        readset.Specializer[*analysis]
}

// NewPolicy binds program to parameters, which is decoded JSON.
func NewPolicy(program *Program, parameters any) (*Policy, error) {
	converted, err := ast.InterfaceToValue(parameters)
	if err != nil {
		return nil, fmt.Errorf("convert spec.parameters: %w", err)
	}
	return &Policy{program: program, parameters: parameters, parametersTerm: ast.NewTerm(converted)}, nil
}

// Violation is an element of the violation set.
type Violation struct {
	Message string
	Details any
	// IsError marks an evaluation error, which Gatekeeper reports as a violation.
	IsError bool
}

// Result is the outcome of an evaluation.
type Result struct {
	// Violations are sorted, and must not be modified.
	Violations []Violation
	// MissingNamespace names a Namespace that the policy read and that was not supplied. Violations is then empty.
	MissingNamespace string
	CacheHit         bool
}

// missingNamespaceKey is the key beside "review" under which the cache sees Request.MissingNamespace.
const missingNamespaceKey = "missingNamespace"

// specializedPaths are the fields whose values an analysis treats as constants.
var specializedPaths = [][]string{
	{"review", "operation"}, {"review", "kind", "kind"}, {"review", "object", "apiVersion"}, {"review", "object", "kind"},
}

// Evaluate returns the policy's violations for request. If ctx ends first, the result is meaningless.
func (p *Policy) Evaluate(ctx context.Context, inventory *Inventory, request *Request) (_ Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("OPA panicked while evaluating the Rego: %v", cause)
		}
	}()
	input := map[string]any{"review": request.Review, missingNamespaceKey: request.MissingNamespace}
	q := &query{policy: p, inventory: inventory, request: request}
	canCache := !request.DisableCache && request.Print == nil && request.Tracer == nil
	isWarm := p.evaluationCount.Add(1) > readset.WarmupCount
	if canCache && (isWarm || p.program.mentionsInventory) {
		q.cache = inventory.getCache(p)
	}
	canMissNamespace := request.MissingNamespace != "" || request.IsUnknownNamespace != nil && p.program.mentionsInventory
	if canMissNamespace || canCache && isWarm {
		q.analysis = p.analyses.Get(input, specializedPaths, func(facts []readset.Fact) *analysis { return analyze(p, facts, nil) })
	}
	if q.cache == nil || q.analysis == nil || !q.analysis.isCacheable {
		result, _ := q.run(ctx)
		return result.Result, result.err
	}
	if isWarm {
		q.analysis = q.analysis.refine(p, input)
	}
	result, hit := q.cache.results.GetOrEvaluate(q.analysis.input, input, func() (queryResult, readset.Reuse) {
		return q.run(ctx)
	})
	result.CacheHit = hit
	return result.Result, result.err
}
