package install_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenantgate/tenantgate/internal/cluster/status"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/testutil/fakecluster"
)

const quotaPolicy = `# METADATA
# title: No bare pods
# description: Denies every pod.
# custom: {kind: K8sNoPods, constraint: no-pods, version: 1.0.0, match: {namespaces: [closed], kinds: [{apiGroups: [""], kinds: [Pod]}]}}
package quota.closed

violation contains {"msg": "closed"} if input.review.object
`

// quotaHooks emits a ResourceQuota for each namespace. No built-in pack emits that kind.
var quotaHooks = pack.Hooks{
	Name:  "quota",
	Kinds: pack.NewKinds(pack.StageFallbackPolicies, "v1", "ResourceQuota"),
	Build: func(b *pack.Builder) error {
		for _, namespace := range b.ClusterObjects {
			b.Add(&corev1.ResourceQuota{
				APIVersion: "v1", Kind: "ResourceQuota",
				Namespace: namespace.GetName(), Name: "tenantgate",
				Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"pods": resource.MustParse(fmt.Sprint(b.Values["pods"]))}},
			})
		}
		return nil
	},
}

func TestANewPackIsInstalledReportedAndPruned(t *testing.T) {
	fake := fakecluster.New(t, fakecluster.Tenant)
	source := fstest.MapFS{
		"quota/pack.yaml":          {Data: []byte("{description: Quotas., default: true, settings: {pods: {type: integer, default: 10}}}")},
		"quota/closed/closed.rego": {Data: []byte(quotaPolicy)},
	}
	inspect := func() []result.Finding {
		found, err := status.Inspect(t.Context(), fake.NewClient(), fake.Catalog, pack.Request{}, nil)
		fake.RequireNoError(err)
		return found.Problems
	}
	const quota = "ResourceQuota tenant-a/tenantgate"
	var err error
	fake.Catalog, err = pack.Load(source, quotaHooks)
	fake.RequireNoError(err)

	fake.Install("quota: {pods: 5}")
	fake.ExpectFindings("installed", inspect())
	fake.Add("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: tenant-a, name: tenantgate}, spec: {hard: {pods: '500'}}}")
	fake.ExpectFindings("edited", inspect(), quota+": It differs from these settings")
	fake.Remove("Namespace tenant-a")
	if fake.Install(""); fake.Find(quota) != nil {
		t.Error("it was not pruned")
	}

	undeclared := quotaHooks
	undeclared.Kinds = nil
	catalog, err := pack.Load(source, undeclared)
	fake.RequireNoError(err)
	if _, err := pack.Build(catalog.DefaultSettings(), fake.Parse(fakecluster.Tenant)); err == nil || !strings.Contains(err.Error(), "does not declare the kind ResourceQuota") {
		t.Errorf("a kind that is not declared gave %v", err)
	}
}
