package lint

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission/constraints"
	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// checkSync reports each Config that Gatekeeper ignores, and each read of inventory that would be empty in a cluster.
func (l *linter) checkSync() {
	var effective []*manifest.Object
	for _, object := range l.objects {
		if object.Is("config.gatekeeper.sh", "Config") {
			if reason := simulator.FindConfigIgnoreReason(object, l.objects); reason != "" {
				l.addFinding(IgnoredConfig, object, object.Origin.At("metadata"), "it exempts and syncs nothing: %s", reason)
				continue
			}
		}
		effective = append(effective, object)
	}
	synced := constraints.ListSyncedKinds(effective)
	for _, t := range l.templates {
		available := synced
		// A template with no constraint enforces nothing yet, so it only has to declare the kinds that it requires.
		if !slices.ContainsFunc(l.constraints, func(c *constraint) bool { return c.GetKind() == t.kind }) {
			available = slices.Concat(synced, constraints.ListRequiredKinds(t.Object))
		}
		for _, read := range listInventoryReads(t.reads) {
			if !slices.ContainsFunc(available, read.matchesKind) {
				l.addFinding(UnsyncedInventory, t.Object, read.origin,
					"it reads %s from the inventory, but no SyncSet or Config among these files syncs that, so in a cluster it finds nothing", read)
			}
		}
	}
}

// inventoryRead is a read of data.inventory. apiVersion and kind may each be anySegment.
type inventoryRead struct {
	apiVersion, kind string
	origin           manifest.Origin
}

func (read inventoryRead) matchesKind(synced schema.GroupVersionKind) bool {
	return (read.kind == anySegment || read.kind == synced.Kind) &&
		(read.apiVersion == anySegment || read.apiVersion == synced.GroupVersion().String())
}

func (read inventoryRead) String() string {
	text := read.kind
	if text == anySegment {
		text = "objects"
	}
	if read.apiVersion != anySegment {
		text += " in " + read.apiVersion
	}
	return text
}

// listInventoryReads returns the first read of each kind. If no read names a kind, it returns the first of the others.
func listInventoryReads(reads []dataRead) []inventoryRead {
	var specificReads, wildcardReads []inventoryRead
	for _, r := range reads {
		var suffix path
		switch {
		case r.path.hasPrefix("data", "inventory", "cluster"):
			suffix = r.path[3:]
		case r.path.hasPrefix("data", "inventory", "namespace"):
			suffix = r.path[min(len(r.path), 4):]
		case !r.path.hasPrefix("data", "inventory"):
			continue
		}
		if len(suffix) < 2 {
			wildcardReads = append(wildcardReads, inventoryRead{anySegment, anySegment, r.origin})
		} else if !slices.ContainsFunc(specificReads, func(r inventoryRead) bool { return r.apiVersion == suffix[0] && r.kind == suffix[1] }) {
			specificReads = append(specificReads, inventoryRead{suffix[0], suffix[1], r.origin})
		}
	}
	if len(specificReads) == 0 {
		return wildcardReads[:min(len(wildcardReads), 1)]
	}
	return specificReads
}
