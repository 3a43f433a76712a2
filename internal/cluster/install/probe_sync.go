package install

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/open-policy-agent/gatekeeper/v3/apis/syncset/v1alpha1"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/controller/config/process"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// inventoryCounter denies the probe with a message that counts the synced objects of each kind.
var inventoryCounter = []string{`
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: ` + gatekeeper.ProbeName + `}
spec:
  crd: {spec: {names: {kind: TenantgateProbe}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package tenantgateprobe

              _counts[sprintf("%s/%s", [version, kind])]["/"] := count(data.inventory.cluster[version][kind])

              _counts[sprintf("%s/%s", [version, kind])][namespace] := count(data.inventory.namespace[namespace][version][kind])

              violation contains {"msg": concat(" ", ["inventory:", concat(" ", counts)])} if {
                counts := [sprintf("%s=%d", [kind, sum([n | some n in by_namespace])]) | some kind, by_namespace in _counts]
              }
`, `
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: TenantgateProbe
metadata: {name: ` + gatekeeper.ProbeName + `}
spec:
  match: {name: ` + gatekeeper.ProbeName + `, kinds: [{apiGroups: [rbac.authorization.k8s.io], kinds: [ClusterRole]}]}
`}

var inventoryCount = regexp.MustCompile(`(\S+)=(\d+)`)

// waitForSync waits until Gatekeeper's inventory has as many objects of each kind in syncSets as the cluster. Until
// then a policy could deny a request because of a missing inventory object.
func (c *Installer) waitForSync(ctx context.Context, syncSets []*manifest.Object) error {
	var kinds []schema.GroupVersionKind
	for _, object := range syncSets {
		var set v1alpha1.SyncSet
		if err := object.DecodeInto(&set); err != nil {
			return err
		}
		for _, entry := range set.Spec.GVKs {
			kinds = append(kinds, entry.ToGroupVersionKind())
		}
	}
	var policy []runtime.Object
	for _, text := range inventoryCounter {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), object); err != nil {
			return err
		}
		policy = append(policy, object)
	}
	excluder, err := gatekeeper.ReadExcluder(ctx, c.Client)
	if err != nil {
		return err
	}
	return gatekeeper.RunProbe(ctx, c.Client, policy, gatekeeper.NewProbeRole(), func(denial string) (string, error) {
		if reason, _ := gatekeeper.ExpectDenial("inventory:", "Gatekeeper has not reported its inventory")(denial); reason != "" {
			return reason, nil
		}
		syncedCounts := map[string]int{}
		for _, match := range inventoryCount.FindAllStringSubmatch(denial, -1) {
			syncedCounts[match[1]], _ = strconv.Atoi(match[2]) // The pattern admits only digits.
		}
		for ; len(kinds) > 0; kinds = kinds[1:] {
			expectedCount, err := c.countSynced(ctx, kinds[0], excluder)
			if actualCount := syncedCounts[kinds[0].GroupVersion().String()+"/"+kinds[0].Kind]; err != nil || actualCount < expectedCount {
				return fmt.Sprintf("Gatekeeper has synced %d of %d objects of kind %s", actualCount, expectedCount, kinds[0].Kind), err
			}
		}
		return "", nil
	})
}

// countSynced returns the number of objects of kind that Gatekeeper should sync.
func (c *Installer) countSynced(ctx context.Context, kind schema.GroupVersionKind, excluder *process.Excluder) (int, error) {
	items, err := c.ListMetadata(ctx, kind)
	if err != nil {
		return 0, err
	}
	count := 0
	for _, item := range items {
		item.SetGroupVersionKind(kind)
		excluded, err := excluder.IsNamespaceExcluded(process.Sync, &item)
		if err != nil {
			return 0, err
		}
		if !excluded && item.DeletionTimestamp == nil {
			count++
		}
	}
	return count, nil
}
