package render

import (
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenantgate/tenantgate/internal/pack"
)

// TransitionDirectory contains the transition mutators. It is under the directory that is
// applied first, so that they are loaded before the permanent mutators change.
const TransitionDirectory = "templates/" + transitionName

const (
	transitionName  = "bridge"
	transitionLabel = "tenantgate.dev/bridge"
)

// buildTransitionFiles returns the mutators that keep pods admitted while a cluster changes from previous to next.
// Completion cannot be detected offline, so those of the previous render are retained until Applied is set.
func (o Options) buildTransitionFiles(previous, next *pack.Settings) (map[string][]byte, error) {
	var items []pack.Item
	for _, enabledPack := range next.EnabledPacks() {
		if enabledPack.BuildTransition == nil || previous == nil {
			continue
		}
		mutators, err := enabledPack.BuildTransition(previous, next, o.ClusterObjects)
		if err != nil {
			return nil, err
		}
		for _, mutator := range mutators {
			mutator.SetLabels(labels.Merge(mutator.GetLabels(), labels.Set{transitionLabel: "true"}))
			items = append(items, pack.Item{Pack: transitionName, Stage: pack.StageDefinitions, Object: mutator})
		}
	}
	files, err := EncodeFiles(items)
	if err != nil || o.Applied {
		return files, err
	}
	previousFiles, err := readGeneratedFiles(o.OutputDirectory, TransitionDirectory+"/*.yaml")
	if len(previousFiles) > 0 && len(files) > 0 {
		return nil, errors.New("the placement would change again before the last change is finished: " +
			"apply the directory as it is and pass --applied, or restore the version that the cluster has")
	}
	maps.Copy(files, previousFiles)
	return files, err
}
