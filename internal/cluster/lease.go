package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// InstallLease names the Lease in kube-system that serializes changes to the library.
const InstallLease = "tenantgate-install"

// RunWithLease calls work while holding InstallLease, because concurrent installs would revert each other's steps and
// probes. The Lease of a killed process expires after 30 seconds.
func (c *Client) RunWithLease(ctx context.Context, work func(context.Context) error) error {
	leases := c.leases.Leases(metav1.NamespaceSystem)
	// The elector retries a Forbidden error without reporting it.
	if _, err := leases.Get(ctx, InstallLease, metav1.GetOptions{}); client.IgnoreNotFound(err) != nil {
		return err
	}
	host, _ := os.Hostname() // The host name appears only in log messages.
	identity, acquired := host+"_"+rand.Text(), make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: InstallLease},
			Client:    c.leases, LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration: 30 * time.Second, RenewDeadline: 25 * time.Second, RetryPeriod: time.Second,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leaseCtx context.Context) { acquired <- leaseCtx },
			OnStoppedLeading: func() {},
			OnNewLeader: func(holder string) {
				if holder != identity && holder != "" {
					c.Logf("waiting for another install, %s, to end", holder)
				}
			},
		},
	})
	if err != nil {
		return err
	}
	electorCtx, stop := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	var running sync.WaitGroup
	running.Go(func() { elector.Run(electorCtx) })
	defer func() {
		stop()
		running.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		if lease, err := leases.Get(ctx, InstallLease, metav1.GetOptions{}); err == nil &&
			ptr.Deref(lease.Spec.HolderIdentity, "") == identity {
			_ = leases.Delete(ctx, InstallLease, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion)) // On failure the Lease expires.
		}
	}()
	select {
	case leaseCtx := <-acquired:
		return work(leaseCtx)
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(c.Timeout):
		return fmt.Errorf("timed out after %s: another install holds the Lease kube-system/%s, or this user may not write it",
			c.Timeout, InstallLease)
	}
}
