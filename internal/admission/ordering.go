package admission

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/open-policy-agent/frameworks/constraint/pkg/apis/constraints"
	"github.com/open-policy-agent/frameworks/constraint/pkg/client/crds"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/target"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
)

// This file wraps upstream functions whose errors depend on map iteration order.

// SortAggregate sorts the errors of an aggregate by message. It returns any other err unchanged.
func SortAggregate(err error) error {
	aggregate, ok := errors.AsType[utilerrors.Aggregate](err)
	if !ok {
		return err
	}
	compareMessages := func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) }
	return utilerrors.NewAggregate(slices.SortedFunc(slices.Values(aggregate.Errors()), compareMessages))
}

// ParseSelector is metav1.LabelSelectorAsSelector, but of several invalid matchLabels it reports the first by key.
func ParseSelector(selector *metav1.LabelSelector) (labels.Selector, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err == nil {
		return parsed, nil
	}
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		if _, err := labels.ValidatedSelectorFromSet(labels.Set{key: selector.MatchLabels[key]}); err != nil {
			return nil, err
		}
	}
	return nil, err
}

// ValidateConstraint validates constraint against its template's crd as Gatekeeper does, with the errors sorted.
func ValidateConstraint(constraint *unstructured.Unstructured, crd *apiextensions.CustomResourceDefinition) error {
	err := crds.ValidateCR(constraint, crd)
	if err == nil {
		return SortAggregate((&target.K8sValidationTarget{}).ValidateConstraint(constraint))
	}
	if !errors.Is(err, constraints.ErrSchema) {
		return err
	}
	// ValidateCR has formatted the list into a string, so the validation is repeated.
	validator, _, compileErr := validation.NewSchemaValidator(crd.Spec.Validation.OpenAPIV3Schema)
	if compileErr != nil {
		return err
	}
	fieldErrors := validation.ValidateCustomResource(nil, constraint, validator)
	return fmt.Errorf("%w: %w", constraints.ErrSchema, SortAggregate(fieldErrors.ToAggregate()))
}
