// Package lint finds errors in policies that Gatekeeper accepts.
package lint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/admission/native"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
	"github.com/tenantgate/tenantgate/internal/result"
)

// Rule is the name of a lint rule.
type Rule string

// The rules. Each has a section in docs/lint.md.
const (
	DoesNotLoad         Rule = "does-not-load"
	WrongPath           Rule = "wrong-path"
	NoMessage           Rule = "no-message"
	UndeclaredParameter Rule = "undeclared-parameter"
	UnsyncedInventory   Rule = "unsynced-inventory"
	UnknownKind         Rule = "unknown-kind"
	UnknownMatchField   Rule = "unknown-match-field"
	UnquotedKey         Rule = "unquoted-key"
	MutatesPodUpdates   Rule = "mutates-pod-updates"
	MutatesReplicaSet   Rule = "mutates-replicaset"
	CompetingAssigns    Rule = "competing-assigns"
	ConflictingMutators Rule = "conflicting-mutators"
	SkippedInExpansion  Rule = "skipped-in-expansion"
	UnknownField        Rule = "unknown-field"
	WrongType           Rule = "wrong-type"
	InvalidResult       Rule = "invalid-result"
	CELError            Rule = "cel-error"
	NoPolicy            Rule = "no-policy"
	NoTemplate          Rule = "no-template"
	IgnoredConfig       Rule = "ignored-config"
)

// IgnoreAnnotation is the annotation whose value is a comma-separated list of the rules to disable for an object.
const IgnoreAnnotation = "tenantgate.dev/lint-ignore"

// linter holds the state of one run. It retains the policies that load, for the rules that compare policies.
type linter struct {
	objects  []*manifest.Object
	loader   simulator.Loader
	server   *apiserver.Server
	findings []result.LintFinding
	// errors name the policies that could not be linted.
	errors []result.Notice

	// templateKinds includes the kinds of the templates that do not load.
	templateKinds []string
	templates     []*template
	constraints   []*constraint
	mutators      []*mutator
	expansions    []*expansion
}

// Run lints the policies among objects as the policies of one cluster.
func Run(ctx context.Context, objects []*manifest.Object) result.Lint {
	l := &linter{objects: objects, server: apiserver.New(objects), findings: []result.LintFinding{}}
	policyCount := 0
	// Templates are added first, because constraints are checked against them.
	for _, handler := range []struct {
		group string
		add   func(*manifest.Object)
	}{
		{"templates.gatekeeper.sh", l.addTemplate},
		{"constraints.gatekeeper.sh", l.addConstraint},
		{"mutations.gatekeeper.sh", l.addMutator},
		{"expansion.gatekeeper.sh", l.addExpansion},
		{"admissionregistration.k8s.io", l.addNative},
	} {
		isGatekeeper := strings.HasSuffix(handler.group, ".gatekeeper.sh")
		for _, object := range objects {
			if object.GroupVersionKind().Group == handler.group && (native.IsPolicyOrBinding(object) || isGatekeeper) {
				l.runRecovering(object, func() { handler.add(object) })
				policyCount++
			}
		}
	}
	l.checkSync()
	l.checkOverlays(ctx)

	slices.SortFunc(l.findings, func(a, b result.LintFinding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Message, b.Message))
	})
	report := result.Lint{Policies: policyCount, Findings: slices.Compact(l.findings)}
	report.Add(result.Omissions{Errors: l.errors})
	return report
}

// checkOverlays runs the rules that compare policies. Each overlay is a separate cluster, so its policies are compared
// only with each other and with those of the plain files.
func (l *linter) checkOverlays(ctx context.Context) {
	overlays := map[string]bool{"": true}
	for _, m := range l.mutators {
		overlays[m.Origin.Overlay] = true
	}
	mutators, constraints, expansions := l.mutators, l.constraints, l.expansions
	for _, overlay := range slices.Sorted(maps.Keys(overlays)) {
		isOtherOverlay := func(origin manifest.Origin) bool { return origin.Overlay != "" && origin.Overlay != overlay }
		l.mutators = slices.DeleteFunc(slices.Clone(mutators), func(m *mutator) bool { return isOtherOverlay(m.Origin) })
		l.constraints = slices.DeleteFunc(slices.Clone(constraints), func(c *constraint) bool { return isOtherOverlay(c.Origin) })
		l.expansions = slices.DeleteFunc(slices.Clone(expansions), func(e *expansion) bool { return isOtherOverlay(e.Origin) })
		l.checkCompetingAssigns()
		compatibleMutators := l.checkConflicts()
		for _, e := range l.expansions {
			l.runRecovering(e.Object, func() { l.checkExpansion(ctx, e, compatibleMutators) })
		}
		l.checkMutationResults(ctx, compatibleMutators)
	}
}

// runRecovering calls check, and records a panic as an error at object, so that the other policies are still linted.
func (l *linter) runRecovering(object *manifest.Object, check func()) {
	var err error
	defer func() {
		if err != nil {
			l.errors = append(l.errors, result.NewNotice(err))
		}
	}()
	defer object.Origin.RecoverPanic(&err)
	check()
}

func (l *linter) addFinding(rule Rule, object *manifest.Object, origin manifest.Origin, format string, args ...any) {
	for ignored := range strings.SplitSeq(object.GetAnnotations()[IgnoreAnnotation], ",") {
		if Rule(strings.TrimSpace(ignored)) == rule {
			return
		}
	}
	l.findings = append(l.findings, result.LintFinding{
		File: origin.File, Line: origin.Line, Rule: string(rule), Object: object.Title(), Message: fmt.Sprintf(format, args...),
	})
}

// addErrorFinding records err as a finding of rule, at the location of err if it has one.
func (l *linter) addErrorFinding(rule Rule, object *manifest.Object, err error) {
	// A panic is no evidence that a cluster rejects the policy, and lint-ignore must not hide it.
	if _, isPanic := errors.AsType[*parallel.PanicError](err); isPanic {
		l.errors = append(l.errors, result.NewNotice(object.LocateError(err)))
		return
	}
	origin := object.Origin
	if located, ok := errors.AsType[*manifest.Error](err); ok {
		origin, err = located.Origin, located.Err
	}
	l.addFinding(rule, object, origin, "%s", strings.TrimPrefix(err.Error(), object.Title()+": "))
}

// checkLoads reports whether object loads together with dependencies, and adds a finding if it does not.
func (l *linter) checkLoads(object *manifest.Object, dependencies ...*manifest.Object) bool {
	for _, engine := range []admission.Engine{admission.CEL, admission.Rego} {
		if _, err := l.loader.Load(simulator.Options{Policies: append(dependencies, object), Engine: engine, Server: true}); err != nil {
			l.addErrorFinding(DoesNotLoad, object, err)
			return false
		}
		if !object.Is("templates.gatekeeper.sh", "ConstraintTemplate") {
			break // Only a template has two engines.
		}
	}
	return true
}
