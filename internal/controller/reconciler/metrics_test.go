package reconciler

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/tenantgate/tenantgate/internal/result"
)

func TestFindingsAreCountedAndNotNamed(t *testing.T) {
	var collector statusCollector
	if series := testutil.CollectAndCount(&collector); series != 0 {
		t.Errorf("a replica that was never the leader reports %d series", series)
	}
	found := &result.Status{}
	for i := range 1000 {
		found.AddProblem(fmt.Sprint("Namespace tenant-", i), "It has pods off its pool.", "")
	}
	found.AddNote("pool blue", "It is scaled to zero.", "")
	collector.Store(&inspection{found, time.Now()})
	const expected = `
# HELP tenantgate_findings Problems and notes of ` + "`tenantgate status`" + `, by the kind of their subject.
# TYPE tenantgate_findings gauge
tenantgate_findings{subject="Namespace",type="fault"} 1000
tenantgate_findings{subject="pool",type="note"} 1
`
	if err := testutil.CollectAndCompare(&collector, strings.NewReader(expected), "tenantgate_findings"); err != nil {
		t.Error(err)
	}
}
