package check

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/offline"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Evaluator evaluates the objects of one ObjectSet with the policies of a Job. It is safe for concurrent use.
type Evaluator struct {
	Simulator *simulator.Simulator

	job             Job
	matchedPolicies sync.Map // with keys of type admission.Name
	// rego evaluates with the Rego engine. It is nil unless the job uses AllEngines and a template has both engines.
	rego *Evaluator
	// These load a variant on their first call.
	loadWithoutExceptions     func() (*simulator.Simulator, error)
	loadWithAlternativeScopes func() (*Evaluator, error)
}

// NewEvaluator loads the policies of j for set. Evaluators that share loader compile each policy once.
func (j Job) NewEvaluator(ctx context.Context, set ObjectSet, loader *simulator.Loader) (*Evaluator, error) {
	if j.Engine == AllEngines {
		return j.newDualEngineEvaluator(ctx, set, loader)
	}
	options := simulator.Options{
		Policies: j.Policies, Library: offline.NewLibraryBuilder(j.Settings), WithLibrary: j.WithLibrary, Engine: j.Engine,
		Server:  !j.GatekeeperOnly && j.Point == admission.Webhook, // An audit does not involve the API server.
		Objects: set.Inventory, Input: set.listInput(), CompareDuplicates: true, Partial: !j.WholeCluster,
		NewRequest: func(object *manifest.Object) (admission.Request, error) { return j.newRequest(ctx, object) },
	}
	if j.usesLibrary() {
		for _, input := range j.Settings.Inputs() {
			options.LibraryKinds = append(options.LibraryKinds, input.Kind.GroupKind())
		}
	}
	sim, err := loader.Load(options)
	e := &Evaluator{Simulator: sim, job: j}
	e.loadWithoutExceptions = sync.OnceValues(func() (*simulator.Simulator, error) {
		settings := *j.Settings
		settings.Exceptions = nil
		options.Library = offline.NewLibraryBuilder(&settings)
		return loader.Load(options)
	})
	e.loadWithAlternativeScopes = sync.OnceValues(func() (*Evaluator, error) {
		return j.withoutLiveCluster().NewEvaluator(ctx, set.withAlternativeScopes(), loader)
	})
	return e, err
}

// Evaluate returns the result of object, followed by that of the Pod that it would create. The Pod of a denied
// workload has a result only if it adds a violation. If only the Pod fails, the workload's result accompanies the error.
func (e *Evaluator) Evaluate(ctx context.Context, object *manifest.Object) ([]result.Object, error) {
	results, err := e.admitWithPod(ctx, object)
	if err == nil && e.rego != nil {
		err = e.addEngineMismatches(ctx, object, results)
	}
	if err == nil && object.AlternativeNamespace != nil {
		return e.checkScopeGuess(ctx, object, results)
	}
	return results, err
}

func (e *Evaluator) admitWithPod(ctx context.Context, object *manifest.Object) ([]result.Object, error) {
	request, err := e.job.newRequest(ctx, object)
	if err != nil {
		return nil, err
	}
	objectResult, verdict, err := e.admitRequest(ctx, request)
	if err != nil {
		return nil, err
	}
	if verdict.Object == nil {
		return []result.Object{objectResult}, nil
	}
	if e.job.Encode != nil && objectResult.Allowed {
		objectResult.Encoded, err = e.job.Encode(verdict.Object)
		if err != nil {
			return nil, object.Origin.Errorf("encoding %s: %w", object.Title(), err)
		}
	}
	pod := e.Simulator.BuildPod(verdict.Stored)
	if pod == nil || !createsPods(request) {
		return []result.Object{objectResult}, nil
	}
	request = admission.Request{Object: pod, Header: admissionv1.AdmissionRequest{Operation: admissionv1.Create}}
	request.Header.UserInfo.Username = getControllerUsername(pod)
	podResult, _, err := e.admitRequest(ctx, request)
	if err != nil || !objectResult.Allowed && !addsViolation(podResult, objectResult) {
		return []result.Object{objectResult}, err
	}
	podResult.Name, podResult.Via = objectResult.Name, verdict.Object.Title()
	return []result.Object{objectResult, podResult}, nil
}

// addsViolation reports whether some policy has more violations for pod than for its workload. A policy that reads
// pod templates reports the same violations for both, with different paths in the messages.
func addsViolation(pod, workload result.Object) bool {
	type policyAction struct{ kind, name, action string }
	extraCounts := map[policyAction]int{}
	for _, violation := range workload.Violations {
		extraCounts[policyAction{violation.Kind, violation.Constraint, violation.Action}]--
	}
	return slices.ContainsFunc(pod.Violations, func(violation result.Violation) bool {
		key := policyAction{violation.Kind, violation.Constraint, violation.Action}
		extraCounts[key]++
		return extraCounts[key] > 0
	})
}

// newRequest returns the request with which j.User applies object: an UPDATE if the cluster already has it.
func (j Job) newRequest(ctx context.Context, object *manifest.Object) (admission.Request, error) {
	request, err := admission.NewRequest(j.Point, object)
	if err != nil || j.Point != admission.Webhook {
		return request, err
	}
	if request.Header.UserInfo.Username == "" && j.User.Username != "" {
		request.Header.UserInfo = j.User
	}
	if j.SimulateApply == nil || object.IsAdmissionReview() {
		return request, nil
	}
	merged, stored, err := j.SimulateApply(ctx, object)
	if stored != nil {
		request.Object, request.OldObject, request.Header.Operation = merged, stored, admissionv1.Update
	}
	return request, err
}

func (e *Evaluator) admitRequest(ctx context.Context, request admission.Request) (result.Object, *admission.Verdict, error) {
	request.Explain = e.job.Explain
	verdict, err := e.Simulator.Admit(ctx, request)
	if err != nil {
		return result.Object{}, nil, err
	}
	for _, name := range verdict.Matched {
		e.matchedPolicies.LoadOrStore(name, true)
	}
	subject, isMatched := request.Subject(), len(verdict.Matched)+len(verdict.Patch) > 0
	object := result.Object{
		File: subject.Origin.File, Line: subject.Origin.Line, APIVersion: subject.GetAPIVersion(), Kind: subject.GetKind(),
		Namespace: request.Namespace(), Name: request.DisplayName(),
		Allowed: verdict.Allowed(), SkipReason: verdict.SkipReason, Patch: verdict.Patch, Violations: verdict.Violations,
		Steps: verdict.Steps, Prints: verdict.Prints, PolicyMatched: isMatched, NoPolicy: !isMatched && len(verdict.Violations) == 0,
		IsStored: request.Object != nil && request.OldObject == nil && subject.GetUID() != "",
	}
	namespace := object.Namespace
	if subject.Is("", "Namespace") {
		namespace = object.Name
	}
	object.Excepted, err = e.findExceptedViolations(ctx, request, namespace, verdict.Violations)
	if warning, found := e.Simulator.NamespaceWarnings[namespace]; found && (subject.Is("", "Namespace") || subject.Is("", "Pod")) {
		object.Violations = append(object.Violations, warning)
	}
	return object, verdict, err
}

// findExceptedViolations returns the violations that request would have without the exceptions, except those in actual.
func (e *Evaluator) findExceptedViolations(
	ctx context.Context, request admission.Request, namespace string, actual []result.Violation,
) ([]result.Violation, error) {
	isApplicable := func(exception pack.Exception) bool { return exception.AppliesToNamespace(namespace, time.Now()) }
	if !e.job.usesLibrary() || !slices.ContainsFunc(e.job.Settings.Exceptions, isApplicable) {
		return nil, nil
	}
	sim, err := e.loadWithoutExceptions()
	if err != nil {
		return nil, err
	}
	verdict, err := sim.Admit(ctx, request)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(verdict.Violations, func(violation result.Violation) bool {
		return slices.ContainsFunc(actual, func(other result.Violation) bool { return other.String() == violation.String() })
	}), nil
}

// createsPods reports whether a workload's controller would create Pods after request.
func createsPods(request admission.Request) bool {
	if request.Header.Operation == admissionv1.Update {
		return !reflect.DeepEqual(kube.GetPodTemplate(request.Object), kube.GetPodTemplate(request.OldObject))
	}
	return request.Header.Operation == admissionv1.Create
}

// getControllerUsername returns the service account with which the controller manager creates pod.
func getControllerUsername(pod *manifest.Object) string {
	owner := strings.ToLower(strings.TrimSuffix(pod.GetOwnerReferences()[0].Kind, "Controller"))
	if owner == "daemonset" {
		owner = "daemon-set"
	}
	return "system:serviceaccount:kube-system:" + owner + "-controller"
}
