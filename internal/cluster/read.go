package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

const pageSize = 500

// isAbsent reports whether err means that the object or its kind does not exist.
func isAbsent(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }

// ListPages reads each page into list and calls visit. A kind that is not served has no pages.
func (c *Client) ListPages(ctx context.Context, list client.ObjectList, visit func(), options ...client.ListOption) error {
	for next := ""; ; {
		err := c.Kube.List(ctx, list, append(slices.Clip(options), client.Limit(pageSize), client.Continue(next))...)
		if isAbsent(err) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading the cluster: %w", err)
		}
		visit()
		if next = list.GetContinue(); next == "" {
			return nil
		}
	}
}

// List reads every object of a kind.
func (c *Client) List(ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption) ([]*manifest.Object, error) {
	var objects []*manifest.Object
	err := c.ForEachObject(ctx, kind, func(object *manifest.Object) { objects = append(objects, object) }, options...)
	return objects, err
}

// ForEachObject calls visit for every object of kind, with one page in memory at a time.
func (c *Client) ForEachObject(ctx context.Context, kind schema.GroupVersionKind, visit func(*manifest.Object), options ...client.ListOption) error {
	page := &unstructured.UnstructuredList{}
	page.SetGroupVersionKind(kind)
	return c.ListPages(ctx, page, func() {
		for _, item := range page.Items {
			object := manifest.New(item.Object)
			object.Origin = manifest.Origin{File: "cluster"}
			visit(object)
		}
	}, options...)
}

// ListMetadata reads only the metadata of every object of kind.
func (c *Client) ListMetadata(ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	var items []metav1.PartialObjectMetadata
	page := &metav1.PartialObjectMetadataList{}
	page.SetGroupVersionKind(kind)
	err := c.ListPages(ctx, page, func() {
		items, page.Items = append(items, page.Items...), nil
	}, options...)
	return items, err
}

// ListServedKinds returns the preferred version of each kind that supports verbs.
func (c *Client) ListServedKinds(namespacedOnly bool, verbs ...string) ([]schema.GroupVersionKind, error) {
	lists, err := c.Discovery.ServerPreferredResources()
	// An unavailable aggregated API, such as metrics, is not an error.
	if discovery.IsGroupDiscoveryFailedError(err) {
		c.Logf("skipping unavailable API groups: %v", err)
	} else if err != nil {
		return nil, fmt.Errorf("reading the cluster: %w", err)
	}
	var kinds []schema.GroupVersionKind
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: verbs}, lists) {
		for _, resource := range list.APIResources {
			if resource.Namespaced || !namespacedOnly {
				kinds = append(kinds, NewKind(list.GroupVersion, resource.Kind))
			}
		}
	}
	slices.SortFunc(kinds, func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) })
	return kinds, nil
}

// Read returns the objects that inputs select, without duplicates.
func (c *Client) Read(ctx context.Context, inputs []pack.Input) ([]*manifest.Object, error) {
	var objects []*manifest.Object
	for i, input := range inputs {
		unfiltered := pack.Input{Kind: input.Kind}
		if slices.Contains(inputs[:i], input) || input != unfiltered && slices.Contains(inputs, unfiltered) {
			continue
		}
		options := []client.ListOption{client.InNamespace(input.Namespace)}
		if input.Name != "" {
			options = append(options, client.MatchingFields{metav1.ObjectNameField: input.Name})
		}
		err := c.ForEachObject(ctx, input.Kind, func(object *manifest.Object) {
			// Managed fields are half the size of a typical object, and no policy reads them.
			object.SetManagedFields(nil)
			objects = append(objects, object)
		}, options...)
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// Filter returns a new slice of the items for which keep is true.
func Filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// ChunkBy splits objects into chunks of consecutive objects with equal keys.
func ChunkBy[K comparable](objects []*manifest.Object, key func(*manifest.Object) K) [][]*manifest.Object {
	var chunks [][]*manifest.Object
	for i, object := range objects {
		if i == 0 || key(object) != key(objects[i-1]) {
			chunks = append(chunks, nil)
		}
		chunks[len(chunks)-1] = append(chunks[len(chunks)-1], object)
	}
	return chunks
}

// ListNamespaceNames returns the set of the names of the Namespaces in objects.
func ListNamespaceNames(objects []*manifest.Object) map[string]bool {
	names := map[string]bool{}
	for _, object := range objects {
		if HasKind(object, NamespaceKind) {
			names[object.GetName()] = true
		}
	}
	return names
}
