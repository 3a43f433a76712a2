package rollout

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/cluster/install"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/pack/component"
	"github.com/tenantgate/tenantgate/internal/packs/placement"
)

// transitionMutators keep pods admitted while the placement mutators are partly updated. The static ones run after a
// lookup pair, are applied first and are deleted last.
type transitionMutators struct {
	// previous inject the placement that the enforced pin requires, until the pin is replaced.
	previous []*manifest.Object
	// overriding overwrite the value from a lookup pair that is being updated, which may be incorrect.
	overriding []*manifest.Object
	// failOpen are provider mutators that work without their namespace mutator. They allow a lookup pair to be created
	// or deleted without a mutator for each pool.
	failOpen []*manifest.Object
}

func newTransitionMutators(plan *install.Plan) (transition transitionMutators, err error) {
	next := placement.GetSettings(plan.Settings)
	previous, found := readEnforcedSettings(plan.Live)
	if found && !previous.HasSamePlacement(next) && len(plan.Live.Select(isPlacementMutator)) > 0 {
		if transition.previous, err = buildStaticMutators(previous, plan.Snapshot); err != nil {
			return transition, err
		}
	}
	desiredPair, livePair := cluster.Filter(plan.Desired, placement.IsLookup), plan.Live.Select(placement.IsLookup)
	switch {
	case len(desiredPair) == 0:
		transition.failOpen, err = buildFailOpenMutators(cluster.Filter(livePair, func(mutator *manifest.Object) bool {
			return cluster.IsManaged(mutator)
		}))
	case !slices.ContainsFunc(livePair, isNamespaceMutator):
		transition.failOpen, err = buildFailOpenMutators(desiredPair)
	case len(cluster.Filter(desiredPair, plan.Live.Matches)) < len(desiredPair):
		// Only an unconditional mutator can override the pair. The pair does not match a pool that has alsoAllowed
		// entries both before and after.
		next.AlsoAllowed = maps.Clone(next.AlsoAllowed)
		maps.DeleteFunc(next.AlsoAllowed, func(pool string, _ []string) bool { return previous.AlsoAllowed[pool] == nil })
		transition.overriding, err = buildStaticMutators(next, plan.Snapshot)
	}
	return transition, err
}

// addTransitionSteps inserts the steps that apply and delete the transition mutators.
func addTransitionSteps(plan *install.Plan) error {
	transition, err := newTransitionMutators(plan)
	if err != nil {
		return err
	}
	newStep := func(name string, objects []*manifest.Object, deletes bool) install.Step {
		return install.Step{Name: name, Stage: pack.StageMutators, Objects: objects, Deletes: deletes}
	}
	const temporary = "temporary mutators"
	steps := []install.Step{newStep(temporary, transition.previous, false), newStep(temporary, transition.overriding, false)}
	handled := cluster.ListIdentities(plan.Desired)
	for _, step := range plan.Steps {
		namespaceMutators := cluster.Filter(step.Objects, isNamespaceMutator)
		switch {
		case step.Stage == pack.StageServer && !step.Deletes && len(plan.Changes) > 0 &&
			slices.ContainsFunc(plan.Desired, placement.IsLookup):
			step.AfterApply = func(ctx context.Context) error { return waitForProvider(ctx, plan.Client) }
		case step.Stage == pack.StageMutators && step.Deletes:
			// Delete a lookup pair, namespace mutator first, before the mutators that override it.
			if len(namespaceMutators) > 0 {
				steps = append(steps, newStep(temporary, transition.failOpen, false), newStep(step.Name, namespaceMutators, true))
			}
			steps = append(steps, newStep(step.Name, cluster.Filter(step.Objects, placement.UsesProvider), true))
			step.Objects = slices.DeleteFunc(step.Objects, placement.IsLookup)
			maps.Copy(handled, cluster.ListIdentities(step.Objects))
		case len(namespaceMutators) > 0 && len(transition.failOpen) > 0:
			steps = append(steps, newStep(temporary, transition.failOpen, false), newStep(step.Name, namespaceMutators, false))
		}
		steps = append(steps, step)
	}
	obsolete := cluster.Filter(slices.Concat(transition.previous, transition.overriding), func(object *manifest.Object) bool {
		return !handled[cluster.GetIdentity(object)]
	})
	plan.Steps = slices.Concat(steps, []install.Step{newStep(temporary, obsolete, true)})
	return nil
}

func isNamespaceMutator(object *manifest.Object) bool {
	return placement.IsLookup(object) && !placement.UsesProvider(object)
}

func buildFailOpenMutators(pairs []*manifest.Object) ([]*manifest.Object, error) {
	var mutators []runtime.Object
	for _, mutator := range cluster.Filter(pairs, placement.UsesProvider) {
		failOpen, err := placement.BuildFailOpenMutator(mutator)
		if err != nil {
			return nil, err
		}
		mutators = append(mutators, failOpen)
	}
	return pack.ParseObjects(placement.Pack, mutators...)
}

func isPlacementMutator(object *manifest.Object) bool {
	return cluster.IsMutator(object) && pack.GetPackName(object) == placement.Pack
}

// readEnforcedSettings decodes the parameters of the installed pin constraint.
func readEnforcedSettings(live cluster.Installed) (settings placement.Settings, found bool) {
	pins := live.Select(func(object *manifest.Object) bool {
		return cluster.HasKind(object, cluster.ConstraintKind(placement.PinKind)) && cluster.IsManaged(object)
	})
	if len(pins) == 0 {
		return settings, false
	}
	parameters, _, _ := unstructured.NestedMap(pins[0].Object, "spec", "parameters")
	return settings, runtime.DefaultUnstructuredConverter.FromUnstructured(parameters, &settings) == nil
}

// buildStaticMutators builds mutators only for the pools that have a namespace, because no other pool receives pods.
func buildStaticMutators(settings placement.Settings, snapshot *cluster.Snapshot) ([]*manifest.Object, error) {
	settings.Mode, settings.Pools = placement.Static, nil
	pools, err := settings.FindPools(snapshot.All("Namespace"))
	if err != nil {
		return nil, err
	}
	mutators, err := pack.ParseObjects(placement.Pack, settings.BuildMutators(pools)...)
	for _, mutator := range mutators {
		// The regular names are reserved for the mutators of the new settings.
		mutator.SetName(fmt.Sprintf("tenantgate-was-%.16x", sha256.Sum256(fmt.Append(nil, mutator.Object))))
	}
	slices.SortFunc(mutators, cluster.CompareNames)
	return mutators, err
}

// waitForProvider waits until Gatekeeper gets a response from the provider. Pod readiness is not sufficient, because a
// NetworkPolicy may block the connection.
func waitForProvider(ctx context.Context, c *cluster.Client) error {
	request := &corev1.Pod{
		Name: gatekeeper.ProbeName, Namespace: component.Namespace,
		Spec: corev1.PodSpec{
			Hostname:           component.Namespace,
			ServiceAccountName: placement.Server.ObjectName(),
			Containers:         []corev1.Container{{Name: gatekeeper.ProbeName, Image: gatekeeper.ProbeName}},
		},
	}
	query := placement.QueryProvider(gatekeeper.ProbeName, component.Namespace, "spec.hostname")
	return gatekeeper.RunProbe(ctx, c, []runtime.Object{query}, request, gatekeeper.ExpectDenial(placement.NewProviderItem(component.Namespace, "").Error, "Gatekeeper has not reached the pool provider"))
}
