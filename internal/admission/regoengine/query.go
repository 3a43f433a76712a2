package regoengine

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/open-policy-agent/frameworks/constraint/pkg/externaldata"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
	"github.com/open-policy-agent/opa/v1/topdown/print"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
)

// query is one evaluation of one policy by OPA.
type query struct {
	policy    *Policy
	inventory *Inventory
	request   *Request
	analysis  *analysis    // nil if neither the result cache nor the check for missing Namespaces needs it
	cache     *policyCache // nil if nothing may be cached
}

type queryResult struct {
	Result
	err error
}

var (
	reviewKey, parametersKey = ast.StringTerm("review"), ast.StringTerm("parameters")
	messageKey, detailsKey   = ast.StringTerm("msg"), ast.StringTerm("details")
	emptyDetails             = ast.ObjectTerm()
)

func (q *query) run(ctx context.Context) (queryResult, readset.Reuse) {
	store := q.inventory.store
	input, err := q.buildInput()
	if err != nil {
		return queryResult{err: err}, readset.Never
	}
	transaction, err := store.NewTransaction(ctx)
	if err != nil {
		return queryResult{err: fmt.Errorf("open the inventory: %w", err)}, readset.Never
	}
	defer store.Abort(ctx, transaction)

	// OPA records here each call to the clock, the random source and the like.
	nondeterministicCalls := builtins.NDBCache{}
	opaQuery := topdown.NewQuery(q.policy.program.query).
		WithCompiler(q.policy.program.compiler).WithStore(store).WithTransaction(transaction).WithInput(input).
		WithBuiltins(map[string]*topdown.Builtin{ExternalData.Name: {Decl: ExternalData, Func: q.callExternalData}}).
		WithNDBuiltinCache(nondeterministicCalls).WithMetrics(metrics.NoOp()).WithCancel(contextCancel{ctx})
	if q.request.Print != nil {
		opaQuery.WithPrintHook(printHook(q.request.Print))
	}
	if q.request.Tracer != nil {
		opaQuery.WithQueryTracer(q.request.Tracer)
	}
	detector := newNamespaceDetector(q.analysis, q.request)
	if detector.Enabled() {
		// The rule index reads the input without a trace event.
		opaQuery.WithQueryTracer(detector).WithIndexing(false)
	}
	var rules *ruleCache
	// A cached rule would hide its read of the request's own Namespace from the detector.
	if q.cache != nil && q.request.MissingNamespace == "" && q.policy.program.getIndex().isReadOnly {
		rules = q.cache.rules.acquire(q.policy.program.getIndex())
		opaQuery.WithVirtualCache(rules)
	}

	var elements []*ast.Term
	err = opaQuery.Iter(ctx, func(result topdown.QueryResult) error {
		elements = append(elements, result[violationVar])
		return nil
	})
	if name := detector.getMissingNamespace(len(elements) > 0); name != "" {
		return queryResult{MissingNamespace: name}, readset.Never
	}
	if err != nil {
		return queryResult{Violations: []Violation{{Message: err.Error(), IsError: true}}}, readset.Never
	}
	if rules != nil {
		defer q.cache.rules.release(rules)
	}
	violations, err := convertViolations(elements)
	result := queryResult{Result{Violations: violations}, err}
	switch {
	case err != nil || len(nondeterministicCalls) > 0:
		return result, readset.Never
	case len(elements) > 0:
		return result, readset.SameFields
	}
	return result, readset.SameDecision
}

func (q *query) buildInput() (*ast.Term, error) {
	review, err := q.request.getReviewTerm()
	if err != nil {
		return nil, err
	}
	parameters := q.policy.parametersTerm
	// Gatekeeper reads the parameters from its store as a lazy object, which keeps modifications until the query ends.
	if entries, isMap := q.policy.parameters.(map[string]any); isMap && !q.policy.program.getIndex().isReadOnly {
		parameters = ast.NewTerm(ast.LazyObject(entries))
	}
	return ast.ObjectTerm(ast.Item(reviewKey, review), ast.Item(parametersKey, parameters)), nil
}

func (q *query) callExternalData(_ topdown.BuiltinContext, operands []*ast.Term, yield func(*ast.Term) error) error {
	var request externaldata.RegoRequest
	if err := ast.As(operands[0].Value, &request); err != nil {
		return err
	}
	status := http.StatusOK
	if len(request.Keys) == 0 {
		status = 0 // Gatekeeper sends no request.
	}
	response := externaldata.NewRegoResponse(status, q.request.QueryProvider(request.ProviderName, request.Keys))
	result, err := externaldata.PrepareRegoResponse(response)
	if err != nil {
		return err
	}
	return yield(result)
}

// convertViolations sorts and deduplicates the elements of the violation set by the two fields that Gatekeeper keeps.
// Like Gatekeeper, it drops an element that has no msg.
func convertViolations(elements []*ast.Term) ([]Violation, error) {
	type pair struct{ message, details *ast.Term }
	var pairs []pair
	for _, element := range elements {
		if fields, isObject := element.Value.(ast.Object); isObject && fields.Get(messageKey) != nil {
			pairs = append(pairs, pair{fields.Get(messageKey), cmp.Or(fields.Get(detailsKey), emptyDetails)})
		}
	}
	compare := func(a, b pair) int {
		return cmp.Or(a.message.Value.Compare(b.message.Value), a.details.Value.Compare(b.details.Value))
	}
	slices.SortFunc(pairs, compare)
	var violations []Violation
	for _, p := range slices.CompactFunc(pairs, func(a, b pair) bool { return compare(a, b) == 0 }) {
		message, isString := p.message.Value.(ast.String)
		if !isString {
			return nil, fmt.Errorf("a violation's msg must be a string, got %s", p.message)
		}
		details, err := ast.JSONWithOpt(p.details.Value, ast.JSONOpt{CopyMaps: true})
		if err != nil {
			return nil, fmt.Errorf("convert a violation's details: %w", err)
		}
		violations = append(violations, Violation{Message: string(message), Details: details})
	}
	return violations, nil
}

// contextCancel stops a query when its context ends, without a goroutine.
type contextCancel struct {
	ctx context.Context //nolint:containedctx // It lives for one query.
}

func (contextCancel) Cancel()           {}
func (c contextCancel) Cancelled() bool { return c.ctx.Err() != nil }

type printHook func(line string)

func (h printHook) Print(_ print.Context, line string) error {
	h(line)
	return nil
}
