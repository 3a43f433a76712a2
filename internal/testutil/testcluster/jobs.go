package testcluster

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/pack/component"
)

// job emulates the first pod of a Job of the chart. It is not retried.
type job struct {
	*Process
	uid        types.UID
	isReported bool
}

// ReadJobLog returns the output of the latest Job called name.
func (c *Cluster) ReadJobLog(tb testing.TB, name string) string {
	tb.Helper()
	if c.jobs[name] == nil {
		tb.Fatalf("no Job %s has run", name)
	}
	return c.jobs[name].ReadLog(tb)
}

// runJobs emulates the kubelet and the Job controller.
func (c *Cluster) runJobs(tb testing.TB) {
	tb.Helper()
	var jobs batchv1.JobList
	requireNoError(tb, c.Client.List(tb.Context(), &jobs, client.InNamespace(component.Namespace)))
	for _, object := range jobs.Items {
		j := c.jobs[object.Name]
		if j == nil || j.uid != object.UID {
			j = &job{Process: c.newPodProcess(tb, object.Spec.Template.Spec, c.mountVolumes(tb, object.UID, object.Spec.Template)), uid: object.UID}
			j.Start(tb)
			c.jobs[object.Name] = j
		}
		select {
		case <-j.exited:
			if !j.isReported {
				j.isReported = true
				requireNoError(tb, c.Client.Status().Patch(tb.Context(), &object, client.RawPatch(types.MergePatchType, formatJobStatus(j.cmd.ProcessState.Success()))))
			}
		default:
		}
	}
}

func formatJobStatus(succeeded bool) []byte {
	const format = `{"status": {"startTime": %q, %s, "conditions": [{"type": %q, "status": "True"}, {"type": %q, "status": "True"}]}}`
	now := time.Now().UTC().Format(time.RFC3339)
	if succeeded {
		return fmt.Appendf(nil, format, now, `"succeeded": 1, "completionTime": "`+now+`"`, batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
	}
	return fmt.Appendf(nil, format, now, `"failed": 1`, batchv1.JobFailureTarget, batchv1.JobFailed)
}
