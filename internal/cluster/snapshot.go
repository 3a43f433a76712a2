package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
)

// Snapshot is the state of a cluster, and the library that Request builds for it.
type Snapshot struct {
	Request pack.Request
	Live    Installed
	// Previous are the settings that Live was built from, or nil.
	Previous, Settings *pack.Settings
	// Library holds only the packs that the request covers.
	Library   *pack.Library
	Inventory []*manifest.Object
}

// ReadStoredSettings returns the settings of the installed library, or nil if none is installed.
func (c *Client) ReadStoredSettings(ctx context.Context, catalog pack.Catalog) (*pack.Settings, error) {
	objects, err := c.Read(ctx, []pack.Input{{Kind: NewKind("rbac.authorization.k8s.io/v1", "ClusterRole"), Name: pack.RecordName}})
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		live, err := c.ReadInstalled(ctx, catalog, SecretKind)
		if err != nil {
			return nil, err
		}
		objects = live.All()
	}
	return catalog.ParseStoredSettings(objects)
}

// ReadSnapshot reads the installed objects, except the skipped kinds, and resolves the settings. Call it before
// BuildLibrary reads the inventory, so that an object that a controller creates between the two reads is not pruned.
func (c *Client) ReadSnapshot(ctx context.Context, catalog pack.Catalog, request pack.Request, skipped ...schema.GroupVersionKind) (*Snapshot, error) {
	live, err := c.ReadInstalled(ctx, catalog, skipped...)
	if err != nil {
		return nil, err
	}
	previous, err := catalog.ParseStoredSettings(live.All())
	if err != nil && request.File != nil && len(request.File.Packs) > 0 && len(request.Only) == 0 {
		c.Logf("using the specified settings: %v", err)
	} else if err != nil {
		return nil, err
	}
	return &Snapshot{Request: request, Live: live, Previous: previous, Settings: request.ResolveSettings(catalog, previous)}, nil
}

// BuildLibrary reads the inventory, and sets s.Inventory and s.Library.
func (c *Client) BuildLibrary(ctx context.Context, s *Snapshot) (err error) {
	if s.Inventory, err = c.Read(ctx, slices.Concat(s.Settings.Inputs(), cmp.Or(s.Previous, s.Settings).Inputs())); err != nil {
		return err
	}
	s.Settings.MigrateFrom(s.Previous, s.Inventory)
	if s.Library, err = pack.Build(s.Settings, s.Inventory); err != nil {
		return err
	}
	s.Library.Items = Filter(s.Library.Items, func(item pack.Item) bool {
		return item.Stage != pack.StageRendered && s.Request.Covers(item.Pack)
	})
	for _, object := range Filter(s.Library.Objects(), IsNativePolicy) {
		// The versions of these APIs have the same schema, so use the one that the cluster serves.
		kind := object.GroupVersionKind()
		versions := Filter(s.Settings.Catalog.Kinds(), func(candidate schema.GroupVersionKind) bool {
			return candidate.GroupKind() == kind.GroupKind()
		})
		if i := slices.IndexFunc(versions, c.isServed); i >= 0 {
			object.SetGroupVersionKind(versions[i])
		} else {
			s.Library.Problems = append(s.Library.Problems,
				fmt.Errorf("the cluster does not serve %s, which %s needs", kind.Kind, object.GetName()))
		}
	}
	return nil
}

func (c *Client) isServed(kind schema.GroupVersionKind) bool {
	_, err := c.Kube.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	return !meta.IsNoMatchError(err)
}

// All returns the objects of the core kind in the inventory.
func (s *Snapshot) All(kind string) []*manifest.Object {
	return Filter(s.Inventory, func(object *manifest.Object) bool { return object.Is("", kind) })
}
