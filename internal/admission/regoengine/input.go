package regoengine

import (
	"fmt"

	"github.com/open-policy-agent/frameworks/constraint/pkg/externaldata"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// Tracer observes evaluations, as for coverage.
type Tracer = topdown.QueryTracer

// Request is one input.review, which any number of policies can evaluate, one at a time.
type Request struct {
	// Review is input.review as decoded JSON.
	Review map[string]any
	// MissingNamespace is the name of the request's Namespace if that was not supplied, and otherwise "".
	MissingNamespace string
	// IsUnknownNamespace, if not nil, reports whether a Namespace may exist although the inventory lacks it.
	IsUnknownNamespace func(name string) bool
	// QueryProvider answers external_data.
	QueryProvider func(provider string, keys []string) *externaldata.ProviderResponse
	// Print, if not nil, receives the output of print. It disables the caches, and so does Tracer.
	Print        func(line string)
	Tracer       Tracer
	DisableCache bool

	reviewTerm *ast.Term
}

// getReviewTerm converts the review on first use, so a request whose results are all cached is never converted.
func (r *Request) getReviewTerm() (*ast.Term, error) {
	if r.reviewTerm == nil {
		term, err := convertReviewValue(r.Review)
		if err != nil {
			return nil, fmt.Errorf("convert input.review: %w", err)
		}
		r.reviewTerm = term
	}
	return r.reviewTerm, nil
}

// convertReviewValue converts integers to floats, as Gatekeeper's JSON round trip does. The difference shows in
// messages, where 1000000 is formatted as 1e+06.
func convertReviewValue(value any) (term *ast.Term, err error) {
	switch value := value.(type) {
	case map[string]any:
		items := make([][2]*ast.Term, 0, len(value))
		for key, child := range value {
			if term, err = convertReviewValue(child); err != nil {
				return nil, err
			}
			items = append(items, ast.Item(ast.InternedTerm(key), term))
		}
		return ast.ObjectTerm(items...), nil
	case []any:
		items := make([]*ast.Term, len(value))
		for i, child := range value {
			if items[i], err = convertReviewValue(child); err != nil {
				return nil, err
			}
		}
		return ast.ArrayTerm(items...), nil
	case int64:
		return convertReviewValue(float64(value))
	}
	converted, err := ast.InterfaceToValue(value)
	return ast.NewTerm(converted), err
}
