package install

import (
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// findRetentionReason returns why an obsolete object must not be deleted, or "": the user created it, or its deletion
// would cascade to the user's objects.
func (c *Installer) findRetentionReason(ctx context.Context, object *manifest.Object) (string, error) {
	if !cluster.IsManaged(object) {
		return "tenantgate did not create it", nil
	}
	kinds, namespace, err := c.listDependentKinds(object)
	if err != nil {
		return "", err
	}
	var userObjects []string
	for _, kind := range kinds {
		items, err := c.ListMetadata(ctx, kind, client.InNamespace(namespace))
		if err != nil {
			return "", err
		}
		for _, item := range items {
			isManaged := item.Labels[pack.ManagedByLabel] == pack.ManagedBy && cluster.IsManaged(&item)
			if !isManaged && (namespace == "" || !isAutoCreated(kind.Kind, &item)) {
				userObjects = append(userObjects, kind.Kind+" "+item.Name)
			}
		}
	}
	if len(userObjects) > 0 {
		return "deleting it would delete " + cluster.FormatTruncatedList(userObjects), nil
	}
	return "", nil
}

// listDependentKinds returns the kinds and namespace of the objects that Kubernetes deletes together with object.
func (c *Installer) listDependentKinds(object *manifest.Object) (kinds []schema.GroupVersionKind, namespace string, err error) {
	switch {
	case cluster.HasKind(object, cluster.TemplateKind):
		return []schema.GroupVersionKind{cluster.GetConstraintKind(object)}, "", nil
	case cluster.HasKind(object, cluster.CRDKind):
		var definition apiextensionsv1.CustomResourceDefinition
		err := object.DecodeInto(&definition)
		for _, version := range definition.Spec.Versions {
			if version.Storage {
				kinds = append(kinds, schema.GroupVersionKind{Group: definition.Spec.Group, Version: version.Name,
					Kind: definition.Spec.Names.Kind})
			}
		}
		return kinds, "", err
	case cluster.HasKind(object, cluster.NamespaceKind):
		kinds, err := c.ListServedKinds(true, "list", "delete")
		return kinds, object.GetName(), err
	}
	return nil, "", nil
}

// isAutoCreated reports whether a controller created item in its namespace.
func isAutoCreated(kind string, item metav1.Object) bool {
	return len(item.GetOwnerReferences()) > 0 ||
		slices.Contains([]string{"Event", "Endpoints", "Lease"}, kind) ||
		slices.Contains([]string{"ServiceAccount default", "ConfigMap kube-root-ca.crt"}, kind+" "+item.GetName())
}
