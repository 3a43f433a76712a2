// Package cluster is the API client. It reads and writes objects, and lists the installed library.
package cluster

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenantgate/tenantgate/internal/manifest"
)

// fieldManager owns the fields that install writes, and prefixes the field managers of the controllers.
const fieldManager = "tenantgate"

// Client is a connection to one API server.
type Client struct {
	// Progress receives each progress message.
	Progress func(line string)
	// Timeout is how long a wait may last without progress.
	Timeout time.Duration

	Kube      client.Client
	Discovery discovery.DiscoveryInterface
	leases    coordinationv1.LeasesGetter
}

// Connect returns a Client for config. It sends no request.
func Connect(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	kube, err := client.New(config, client.Options{FieldOwner: fieldManager})
	if err != nil {
		return nil, err
	}
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{Progress: func(string) {}, Timeout: 5 * time.Minute, Kube: kube, Discovery: typed.Discovery(),
		leases: typed.CoordinationV1()}, nil
}

// Logf formats a message and passes it to Progress.
func (c *Client) Logf(format string, args ...any) { c.Progress(fmt.Sprintf(format, args...)) }

// Poll calls pending until it returns an empty reason or an error, or Timeout elapses.
func (c *Client) Poll(ctx context.Context, pending func() (reason string, err error)) error {
	return c.PollCount(ctx, func() (int, string, error) {
		reason, err := pending()
		return min(len(reason), 1), reason, err
	})
}

// PollCount calls pending until it returns a count of 0 or an error. It fails if the count does not decrease within
// Timeout, and logs the reason every five seconds.
func (c *Client) PollCount(ctx context.Context, pending func() (count int, reason string, err error)) error {
	const minInterval, logInterval = 200 * time.Millisecond, 5 * time.Second
	minCount, lastProgress, lastLog := math.MaxInt, time.Now(), time.Now()
	for {
		pollStart := time.Now()
		count, reason, err := pending()
		if err != nil || count == 0 {
			return err
		}
		if count < minCount {
			minCount, lastProgress = count, time.Now()
		}
		if time.Since(lastProgress) > c.Timeout {
			return fmt.Errorf("timed out after %s: %s", c.Timeout, reason)
		}
		if time.Since(lastLog) > logInterval {
			lastLog = time.Now()
			c.Logf("  waiting: %s", reason)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		// Back off in proportion to the poll's duration, so that large lists do not overload the API server.
		case <-time.After(max(minInterval, 2*time.Since(pollStart))):
		}
	}
}

// FormatName returns the kind, namespace and name of object, as in "Deployment shop/web".
func FormatName(object *manifest.Object) string {
	return object.GetKind() + " " + strings.TrimPrefix(object.GetNamespace()+"/"+object.DisplayName(), "/")
}

// FormatTruncatedList joins the first three names and counts the rest, as in "a, b, c and 2 more".
func FormatTruncatedList(names []string) string {
	const maxNames = 3
	if len(names) <= maxNames {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNames], ", "), len(names)-maxNames)
}
