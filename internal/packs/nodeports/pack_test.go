package nodeports

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

func newNamespace(name, ports string) *manifest.Object {
	return manifest.New(map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name, "annotations": map[string]any{"ports": ports}}})
}

func TestMergeAllocatedRanges(t *testing.T) {
	clusterObjects := []*manifest.Object{
		newNamespace("moved", "1"), newNamespace("moved", " 0100 - 199 ,, 500"), newNamespace("inside", "120-130"), newNamespace("next", "200"),
		newNamespace("typo", "700,710 720,9-8,0,65536,1-2-3"), newNamespace("free", "na"),
	}
	for i := range 1000 {
		clusterObjects = append(clusterObjects, newNamespace(fmt.Sprint("team-", i), fmt.Sprintf("%d-%d", 30000+2*i, 30001+2*i)))
	}
	if diff := cmp.Diff([][2]int{{100, 200}, {500, 500}, {700, 700}, {30000, 31999}}, mergeAllocatedRanges(clusterObjects, "ports")); diff != "" {
		t.Error(diff)
	}
}
