package constraints_test

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/admission/limit"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/testutil"
)

// slowLister takes longer to list a kind than a policy may run.
type slowLister struct{ admission.Lister }

func (l slowLister) ListObjects(kind schema.GroupKind) []*manifest.Object {
	time.Sleep(2 * limit.Timeout)
	return l.Lister.ListObjects(kind)
}

func TestLoadingTheInventoryDoesNotCountTowardTheTimeout(t *testing.T) {
	set, err := loadSet(t, probeTemplate, "parameters: {}", admission.Rego)
	if err != nil {
		t.Fatal(err)
	}
	services := testutil.ParseObjects(t, "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}}")
	synctest.Test(t, func(t *testing.T) {
		inventory := admission.NewInventory(services)
		inventory.Lister = slowLister{inventory.Lister}
		review, err := admission.NewReview(inventory, admission.Request{Point: admission.Audit, Object: services[0]})
		if err == nil {
			err = set.WithInventory(inventory, nil).Validate(t.Context(), review, services[0])
		}
		if violations := review.Verdict.Violations; err != nil || len(violations) != 1 || violations[0].Message != "from Rego 3 1" {
			t.Errorf("expected one violation that counts one Service, got %v and the error %v", violations, err)
		}
	})
}
