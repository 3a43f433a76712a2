package placement

import (
	"slices"
	"testing"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

func newObject(kind string, labels map[string]string) *manifest.Object {
	object := manifest.New(map[string]any{"apiVersion": "v1", "kind": kind})
	object.SetLabels(labels)
	return object
}

func TestFindPoolsMergesAllSources(t *testing.T) {
	settings := Settings{PoolLabel: "pool", PoolKey: "node-pool", Pools: []string{"declared"}}
	actual, err := settings.FindPools([]*manifest.Object{
		newObject("Namespace", map[string]string{"pool": "b"}), newObject("Namespace", nil),
		newObject("Node", map[string]string{"node-pool": "a"}), newObject("Pod", map[string]string{"pool": "ignored"}),
	})
	if expected := []string{"a", "b", "declared"}; err != nil || !slices.Equal(actual, expected) {
		t.Errorf("FindPools returned %q and %v, expected %q", actual, err, expected)
	}
}

func TestCheckNodes(t *testing.T) {
	labelled, unlabelled := newObject("Node", map[string]string{"node-pool": "a"}), newObject("Node", nil)
	for name, c := range map[string]struct {
		nodes   []*manifest.Object
		pools   []string
		isValid bool
	}{
		"no nodes":             {nil, nil, true},
		"one node has the key": {[]*manifest.Object{unlabelled, labelled}, nil, true},
		"no node has the key":  {[]*manifest.Object{unlabelled}, nil, false},
		"declared pools":       {[]*manifest.Object{unlabelled}, []string{"a"}, true},
	} {
		if err := (Settings{PoolKey: "node-pool", Pools: c.pools}).CheckNodes(c.nodes); (err == nil) != c.isValid {
			t.Errorf("%s: CheckNodes returned %v", name, err)
		}
	}
}
