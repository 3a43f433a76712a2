package celengine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/tenantgate/tenantgate/internal/admission/readset"
)

// Request holds the arguments of the server's validator. Any number of policies can evaluate it, one at a time.
type Request struct {
	Resource     schema.GroupVersionResource
	Attributes   *admission.VersionedAttributes
	Namespace    *corev1.Namespace
	Authorizer   authorizer.UnconditionalAuthorizer
	CostBudget   int64
	DisableCache bool

	variables map[string]any
}

// getVariables returns the CEL variables as decoded JSON, and converts each on first use.
func (r *Request) getVariables(withNamespace bool) (map[string]any, error) {
	objects := map[string]any{}
	if r.variables == nil {
		r.variables = map[string]any{}
		objects[cel.ObjectVarName] = r.Attributes.VersionedObject.Object()
		objects[cel.OldObjectVarName] = r.Attributes.VersionedOldObject.Object()
		objects[cel.RequestVarName] = cel.CreateAdmissionRequest(
			r.Attributes, metav1.GroupVersionResource(r.Resource), metav1.GroupVersionKind(r.Attributes.VersionedKind))
	}
	if withNamespace && r.Namespace != nil && r.variables[namespaceKey] == nil {
		objects[namespaceKey] = r.Namespace
	}
	for name, object := range objects {
		if err := setVariable(r.variables, name, object); err != nil {
			return nil, err
		}
	}
	return r.variables, nil
}

// namespaceKey holds the whole Namespace, for the cache only. The validator derives namespaceObject from it.
const namespaceKey = "namespace"

func setVariable(variables map[string]any, name string, object any) error {
	if object == nil {
		return nil
	}
	entries, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return fmt.Errorf("convert the CEL variable %s: %w", name, err)
	}
	variables[name] = entries
	return nil
}

// Policy is a Program with a cache of its results. It is safe for concurrent use.
type Policy struct {
	program *Program
	// hasFixedParams is true if every call to Validate has the same params.
	hasFixedParams bool

	evaluationCount atomic.Int64
	results         readset.Cache[validating.ValidateResult]
}

// NewPolicy returns a Policy with an empty cache. hasFixedParams promises that params is the same in every call.
func NewPolicy(program *Program, hasFixedParams bool) *Policy {
	return &Policy{program: program, hasFixedParams: hasFixedParams}
}

// ReadsNamespace reports whether any expression of the policy names namespaceObject.
func (p *Policy) ReadsNamespace() bool { return p.program.analyzer.readsNamespace }

// Validate returns what the server's validator returns for request and params, which may be nil. The result must not be
// modified. If ctx ends first, it is meaningless.
func (p *Policy) Validate(
	ctx context.Context, request *Request, params runtime.Object,
) (result validating.ValidateResult, cacheHit bool, err error) {
	variables, err := request.getVariables(p.ReadsNamespace())
	if err != nil {
		return result, false, err
	}
	withParams := func() (map[string]any, error) {
		cloned := maps.Clone(variables)
		return cloned, setVariable(cloned, cel.ParamsVarName, params)
	}
	evaluate := func() (validating.ValidateResult, readset.Reuse) {
		var input map[string]any
		if input, err = withParams(); err != nil {
			return validating.ValidateResult{}, readset.Never
		}
		// The context supplies params, which the validator would encode and decode for each group of expressions.
		result := p.program.newValidator().Validate(context.WithValue(ctx, inputKey{}, input),
			request.Resource, request.Attributes, nil, request.Namespace, request.CostBudget, request.Authorizer)
		if ctx.Err() != nil {
			return result, readset.Never
		}
		return result, getReuse(result)
	}

	var root *readset.Field
	// Match conditions see the request in its original version, so a converted request has more inputs than the key.
	isConverted := request.Resource != request.Attributes.GetResource()
	if p.evaluationCount.Add(1) > readset.WarmupCount && !request.DisableCache && !isConverted {
		root = p.program.analyzer.getReadSet(variables)
	}
	if root == nil {
		result, _ = evaluate()
		return result, false, err
	}
	key := variables
	if !p.hasFixedParams {
		if key, err = withParams(); err != nil {
			return result, false, err
		}
	}
	result, cacheHit = p.results.GetOrEvaluate(root, key, evaluate)
	return result, cacheHit, err
}

func getReuse(result validating.ValidateResult) readset.Reuse {
	hasDecision := func(evaluation validating.PolicyDecisionEvaluation) bool {
		return slices.ContainsFunc(result.Decisions, func(d validating.PolicyDecision) bool { return d.Evaluation == evaluation })
	}
	hasAnnotationError := slices.ContainsFunc(result.AuditAnnotations, func(a validating.PolicyAuditAnnotation) bool {
		return a.Error != ""
	})
	switch {
	case hasDecision(validating.EvalError) || hasAnnotationError: // The text of an error can quote any value.
		return readset.Never
	case hasDecision(validating.EvalDeny):
		return readset.SameFields
	}
	return readset.SameDecision
}
