package install

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/apiserver"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/offline"
	"github.com/tenantgate/tenantgate/internal/parallel"
	"github.com/tenantgate/tenantgate/internal/result"
)

func (c *Installer) runPreflight(ctx context.Context, plan *Plan) error {
	for _, name := range plan.Settings.EnabledPacks().Names() {
		if preflight := c.Extensions[name].Preflight; preflight != nil && plan.Request.Covers(name) {
			if err := preflight(ctx, plan); err != nil {
				return err
			}
		}
	}
	return c.findNewDenials(ctx, plan)
}

// findNewDenials adds a blocker for each workload that plan would start to deny. An existing denial must not block an
// upgrade or a new pool.
func (c *Installer) findNewDenials(ctx context.Context, plan *Plan) error {
	changedKinds := map[string]bool{}
	for _, object := range plan.Desired {
		switch {
		case plan.Live.Matches(object):
		case cluster.IsConstraint(object):
			changedKinds[object.GetKind()] = true
		case cluster.HasKind(object, cluster.TemplateKind):
			changedKinds[cluster.GetConstraintKind(object).Kind] = true
		}
	}
	if len(changedKinds) == 0 {
		return nil
	}
	replacementPods, err := plan.ListReplacementPods()
	if err != nil {
		return err
	}
	for _, name := range plan.Settings.EnabledPacks().Names() {
		if find := c.Extensions[name].ListReplacementPods; find != nil {
			customPods, err := find(ctx, plan)
			if err != nil {
				return err
			}
			replacementPods = slices.Concat(replacementPods, customPods)
		}
	}
	// Skip namespaces that were created after the snapshot.
	namespaceNames := cluster.ListNamespaceNames(plan.Inventory)
	replacementPods = cluster.Filter(replacementPods, func(replacement ReplacementPod) bool {
		return namespaceNames[replacement.Pod.GetNamespace()]
	})
	c.Logf("checking the next pod of %d workloads", len(replacementPods))
	// A RuntimeClass, for example, extends a pod's node selector and tolerations.
	objects := slices.Clone(plan.Inventory)
	for _, kind := range apiserver.PodInputs {
		if err := c.ForEachObject(ctx, kind, func(object *manifest.Object) { objects = append(objects, object) }); err != nil {
			return err
		}
	}
	after, err := new(simulator.Loader).Load(simulator.Options{Library: offline.NewLibraryBuilder(plan.Settings),
		Objects: objects, Server: true})
	if err != nil {
		return err
	}
	before := sync.OnceValues(func() (*simulator.Simulator, error) {
		return new(simulator.Loader).Load(simulator.Options{Objects: objects, Server: true,
			Library: func([]*manifest.Object) (simulator.Library, error) {
				return simulator.Library{Policies: plan.Live.Select(cluster.IsPolicy), Providers: plan.Library.Providers}, nil
			}})
	})
	blockers, err := parallel.Map(replacementPods, func(replacement ReplacementPod) (blockers []result.Finding, err error) {
		denials, err := listDenials(ctx, after, replacement.Pod)
		denials = cluster.Filter(denials, func(v admission.Violation) bool { return changedKinds[v.Kind] })
		var currentDenials []admission.Violation
		if len(denials) > 0 {
			// If the installed policies fail to load, every denial counts as new.
			if installed, err := before(); err == nil {
				currentDenials, _ = listDenials(ctx, installed, replacement.Pod)
			}
		}
		for _, denial := range denials {
			if !slices.ContainsFunc(currentDenials, func(v admission.Violation) bool { return v.Kind == denial.Kind }) {
				blockers = append(blockers, result.NewFinding(replacement.Workload,
					"Its next pod would be denied by "+denial.Kind+": "+denial.Message,
					"Fix it, or roll out with --enforcement warn."))
			}
		}
		return blockers, err
	})
	plan.Blockers = append(plan.Blockers, slices.Concat(blockers...)...)
	return err
}

func listDenials(ctx context.Context, offline *simulator.Simulator, pod *manifest.Object) ([]admission.Violation, error) {
	request, err := admission.NewRequest(admission.Webhook, pod)
	if err != nil {
		return nil, err
	}
	verdict, err := offline.Admit(ctx, request)
	if err != nil {
		return nil, err
	}
	return cluster.Filter(verdict.Violations, func(v admission.Violation) bool { return v.Action == admission.Deny }), nil
}

// checkConflicts fails if a desired mutator conflicts with a user's mutator, because Gatekeeper would disable both.
func (c *Installer) checkConflicts(ctx context.Context, desired []*manifest.Object) error {
	// Mutators with equal kind, applyTo and location have the same conflicts, so one represents every pool.
	mutatorsByTarget := map[string]*manifest.Object{}
	for _, mutator := range cluster.Filter(desired, cluster.IsMutator) {
		spec, _ := mutator.Object["spec"].(map[string]any)
		mutatorsByTarget[fmt.Sprint(mutator.GetKind(), spec["applyTo"], spec["location"])] = mutator
	}
	libraryMutators, replaced := slices.SortedFunc(maps.Values(mutatorsByTarget), cluster.CompareNames), cluster.ListIdentities(desired)
	load := func(mutators ...*manifest.Object) error {
		_, err := new(simulator.Loader).Load(simulator.Options{Policies: mutators})
		return err
	}
	for _, kind := range cluster.MutatorKinds {
		mutators, err := c.List(ctx, kind)
		if err != nil {
			return err
		}
		for _, userMutator := range mutators {
			if replaced[cluster.GetIdentity(userMutator)] || cluster.IsManaged(userMutator) {
				continue
			}
			// A mutator that fails to load on its own is already disabled.
			if err := load(append(slices.Clip(libraryMutators), userMutator)...); err != nil && load(userMutator) == nil {
				return fmt.Errorf("%w. Change or delete %s first", err, cluster.FormatName(userMutator))
			}
		}
	}
	return nil
}
