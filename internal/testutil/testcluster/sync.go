package testcluster

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	syncsetv1alpha1 "github.com/open-policy-agent/gatekeeper/v3/apis/syncset/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// inventoryMirror denies one ConfigMap with a message that lists the resourceVersion of every synced object.
const inventoryMirror = `
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: inventorymirror}
spec:
  crd: {spec: {names: {kind: InventoryMirror}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package inventorymirror
        versions[v] { v := data.inventory.cluster[_][_][_].metadata.resourceVersion }
        versions[v] { v := data.inventory.namespace[_][_][_][_].metadata.resourceVersion }
        violation[{"msg": sprintf("holds <%s>", [concat(" ", versions)])}] { true }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: InventoryMirror
metadata: {name: inventory-mirror}
spec:
  match: {kinds: [{apiGroups: [""], kinds: [ConfigMap]}], name: inventory-mirror}
`

var versionsPattern = regexp.MustCompile(`holds <([0-9 ]*)>`)

// WaitForSync returns once Gatekeeper's inventory is exactly what the cluster holds of the synced kinds.
func (c *Cluster) WaitForSync(tb testing.TB) {
	tb.Helper()
	if !c.mirrorsInventory {
		c.Apply(tb, inventoryMirror)
		c.mirrorsInventory = true
	}
	WaitUntil(tb, "Gatekeeper has synced", func() error {
		expected := c.listSyncedVersions(tb)
		err := c.Client.Create(tb.Context(), &corev1.ConfigMap{Namespace: "kube-public", Name: "inventory-mirror"}, client.DryRunAll)
		message := fmt.Sprint(err)
		found := versionsPattern.FindStringSubmatch(message)
		if found == nil {
			return fmt.Errorf("the inventory mirror did not deny the probe: %s", message)
		}
		if actual := strings.Fields(found[1]); !slices.Equal(actual, expected) {
			return fmt.Errorf("it holds versions %v, and the cluster %v", actual, expected)
		}
		return nil
	})
}

func (c *Cluster) listSyncedVersions(tb testing.TB) []string {
	tb.Helper()
	var sets syncsetv1alpha1.SyncSetList
	raw, err := c.clientset.RESTClient().Get().AbsPath("/apis", syncsetv1alpha1.GroupVersion.String(), "syncsets").DoRaw(tb.Context())
	requireNoError(tb, err)
	requireNoError(tb, json.Unmarshal(raw, &sets))
	var versions []string
	for _, set := range sets.Items {
		for _, kind := range set.Spec.GVKs {
			var objects metav1.PartialObjectMetadataList
			objects.SetGroupVersionKind(kind.ToGroupVersionKind())
			if err := c.Client.List(tb.Context(), &objects); !meta.IsNoMatchError(err) {
				requireNoError(tb, err)
			}
			for _, object := range objects.Items {
				// Gatekeeper drops an object as soon as its deletion begins.
				if object.DeletionTimestamp == nil {
					versions = append(versions, object.ResourceVersion)
				}
			}
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}
