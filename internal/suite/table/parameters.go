package table

import (
	"maps"
	"slices"
	"strings"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// applyParameters returns environment with the case's parameters merged into those of the selected constraint.
func (t *Table) applyParameters(environment *Environment, source caseSource) (*Environment, error) {
	patch := source.document.Field("parameters")
	switch {
	case patch.Value == nil && source.Constraint != "":
		return nil, source.document.Origin.At("constraint").Errorf("constraint requires parameters, which the case does not set")
	case patch.Value == nil:
		return environment, nil
	case t.Policies == nil:
		return nil, patch.Origin.Errorf("the built-in library takes its parameters from settings")
	}
	var names []string
	var selected []int
	for i, object := range t.Policies {
		if object.GroupVersionKind().Group == "constraints.gatekeeper.sh" {
			names = append(names, object.Title())
			if slices.Contains([]string{"", object.GetName(), object.Title()}, source.Constraint) {
				selected = append(selected, i)
			}
		}
	}
	switch {
	case names == nil:
		return nil, patch.Origin.Errorf("the table has no constraint to take the parameters")
	case len(selected) != 1:
		return nil, patch.Origin.Errorf("the parameters have no unique constraint: set constraint to one of %s", strings.Join(names, ", "))
	}
	constraint := manifest.New(t.Policies[selected[0]].DeepCopy().Object)
	if err := checkDeclared(t.Policies, constraint.GetKind(), patch); err != nil {
		return nil, err
	}
	mergePatch(constraint.Object, map[string]any{"spec": map[string]any{"parameters": patch.Value}})
	constraint.Origin = manifest.Origin{File: patch.Origin.File, Line: patch.Origin.Line}
	patched := &Environment{Settings: environment.Settings, Inventory: environment.Inventory, Policies: slices.Clone(t.Policies)}
	patched.Policies[selected[0]] = constraint
	return patched, nil
}

// checkDeclared returns an error for a parameter in patch that the template of kind does not declare. With such a typo,
// the case would test the constraint's unpatched value.
func checkDeclared(policies []*manifest.Object, kind string, patch manifest.Document) error {
	for _, template := range policies {
		definition := manifest.Document{Value: template.Object}.Field("spec", "crd", "spec")
		schema, _ := definition.Field("validation", "openAPIV3Schema").Value.(map[string]any)
		declared, _ := schema["properties"].(map[string]any)
		if definition.Field("names").GetString("kind") != kind ||
			declared == nil || schema["x-kubernetes-preserve-unknown-fields"] == true {
			continue
		}
		parameters, _ := patch.Value.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(parameters)) {
			if declared[name] == nil {
				suggestion := manifest.FindClosestName(name, slices.Sorted(maps.Keys(declared)))
				return patch.Origin.At(name).Errorf("%s has no parameter %q%s", kind, name, suggestion)
			}
		}
	}
	return nil
}
