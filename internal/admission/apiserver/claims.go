package apiserver

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/rest"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/kubernetes/pkg/registry/resource/resourceclaim"
	"k8s.io/kubernetes/pkg/registry/resource/resourceclaimtemplate"
)

// newClaimStrategy returns the strategy of a ResourceClaim or ResourceClaimTemplate, and nil for other kinds. It reads the
// inventory, because admin access to a device depends on a Namespace label.
func (s *Server) newClaimStrategy(name schema.GroupKind) rest.RESTCreateUpdateStrategy {
	namespaces := claimNamespaceClient{indexer: s.getIndexer(corev1.SchemeGroupVersion.WithKind("Namespace"))}
	switch name {
	case schema.GroupKind{Group: resourcev1.GroupName, Kind: "ResourceClaim"}:
		return resourceclaim.NewStrategy(namespaces, nil) // only the status strategy calls the authorizer
	case schema.GroupKind{Group: resourcev1.GroupName, Kind: "ResourceClaimTemplate"}:
		return resourceclaimtemplate.NewStrategy(namespaces)
	}
	return nil
}

type claimNamespaceClient struct {
	corev1client.NamespaceInterface // nil: the strategies call only Get
	indexer                         inventoryIndexer
}

// Get returns the supplied Namespace called name, or else one whose label permits admin access.
func (c claimNamespaceClient) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Namespace, error) {
	item, _, err := c.indexer.load().GetByKey(name)
	if namespace, isSupplied := item.(*corev1.Namespace); isSupplied {
		return namespace, err
	}
	return &corev1.Namespace{Labels: map[string]string{resourcev1.DRAAdminNamespaceLabelKey: "true"}}, err
}
