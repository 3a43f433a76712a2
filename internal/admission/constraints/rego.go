package constraints

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
)

type regoProgram struct{ *regoengine.Program }

func (t *template) compileRego(enablePrint bool) (program, error) {
	modules, err := t.listModules()
	if err != nil {
		return nil, err
	}
	if len(modules) == 0 {
		return nil, t.locateError(errors.New("the template has neither Rego nor CEL"))
	}
	options := regoengine.CompileOptions{EnablePrint: enablePrint, RemoveUnusedRules: t.isTrusted}
	compiled, err := regoengine.Compile(modules, options)
	if err != nil {
		return nil, t.locateError(err)
	}
	return regoProgram{compiled}, nil
}

func (p regoProgram) bind(c *constraint) (evaluator, error) {
	policy, err := regoengine.NewPolicy(p.Program, c.parameters)
	return func(ctx context.Context, r *review) ([]admission.Violation, error) {
		request, err := r.getRegoRequest()
		if err != nil {
			return nil, fmt.Errorf("build input.review: %w", err)
		}
		result, err := policy.Evaluate(ctx, r.set.data.inventory, request)
		r.Verdict.CountCacheHit(result.CacheHit)
		switch {
		case result.MissingNamespace != "":
			return nil, &admission.MissingNamespaceError{Namespace: result.MissingNamespace, NeededBy: c.name}
		case r.ProviderErr != nil:
			return nil, fmt.Errorf("%s: %w", c.name, r.ProviderErr)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		violations := make([]admission.Violation, len(result.Violations))
		for i, v := range result.Violations {
			violations[i] = admission.Violation{Message: v.Message, Details: v.Details, IsError: v.IsError}
		}
		return violations, nil
	}, err
}

// getRegoRequest builds input.review once for all constraints.
func (r *review) getRegoRequest() (*regoengine.Request, error) {
	if r.regoRequest != nil {
		return r.regoRequest, nil
	}
	header := r.buildHeader()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&header)
	if err != nil {
		return nil, err
	}
	object := r.object
	if header.Operation == admissionv1.Delete {
		object = r.oldObject
	}
	if object != nil {
		fields["object"] = object.Object
	}
	if r.oldObject != nil {
		fields["oldObject"] = r.oldObject.Object
	}
	fields["namespaceObject"] = map[string]any{}
	if r.Point != admission.Gator && r.NamespaceObject() != nil {
		fields["namespaceObject"], err = r.set.data.getNamespaceObject(r.NamespaceObject())
	}
	r.regoRequest = &regoengine.Request{
		Review: fields, MissingNamespace: r.getMissingNamespace(),
		QueryProvider: r.QueryProvider, Tracer: r.Tracer, DisableCache: r.DisableCache,
	}
	if r.Inventory.Partial {
		r.regoRequest.IsUnknownNamespace = func(name string) bool { return name != "" && !r.Inventory.HasNamespace(name) }
	}
	if r.Explain {
		r.regoRequest.Print = func(line string) { r.Verdict.Prints = append(r.Verdict.Prints, line) }
	}
	return r.regoRequest, err
}
