package placement

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/pack"
)

// Workload is a custom kind whose operator creates pods.
type Workload struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	// PodSpecPaths are the paths that have a pod's placement fields.
	PodSpecPaths []string `json:"places"`
	RunsOnce     bool     `json:"runsOnce"`
}

//go:embed workloads.yaml
var workloadTable []byte

var loadDefaultWorkloads = sync.OnceValue(func() (workloads []Workload) {
	if err := yaml.UnmarshalStrict(workloadTable, &workloads); err != nil {
		panic(err) // The table is embedded, so the tests detect this error.
	}
	return workloads
})

// AllWorkloads returns the default custom kinds and those in the settings.
func (s Settings) AllWorkloads() []Workload {
	return slices.Concat(loadDefaultWorkloads(), s.Workloads)
}

// buildWorkloadParameters returns AllWorkloads as the match.kinds and the workloadPlaces parameter of a constraint.
func (s Settings) buildWorkloadParameters() (kinds []any, podSpecPaths string) {
	var lines strings.Builder
	var customKinds []schema.GroupKind
	for _, workload := range s.AllWorkloads() {
		customKinds = append(customKinds, schema.GroupKind{Group: workload.Group, Kind: workload.Kind})
		for _, path := range workload.PodSpecPaths {
			fmt.Fprintln(&lines, workload.Group, workload.Kind, path)
		}
	}
	return pack.MatchPodKinds(customKinds...), lines.String()
}
