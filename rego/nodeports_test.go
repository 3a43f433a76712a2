package rego_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

func newAnnotatedNamespace(tb testing.TB, name, ports string) *unstructured.Unstructured {
	tb.Helper()
	return parseObject(tb, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, annotations: {k8s.t-mobile.com/nodeportRange: %q}}}", name, ports))
}

func newNodePortService(tb testing.TB, port int) *unstructured.Unstructured {
	tb.Helper()
	return parseObject(tb, fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: web, namespace: own}, spec: {type: NodePort, ports: [{nodePort: %d}]}}", port))
}

// The ports lie either side of 10000, where an order of strings differs from that of numbers.
const lowestPort, portCount = 9980, 40

// generateAnnotation returns an annotation with random padding, and the ports that it contains.
func generateAnnotation(random *rand.Rand) (string, sets.Set[int]) {
	formatPort := func(n int) string {
		return strings.Repeat(" ", random.IntN(2)) + strings.Repeat("0", random.IntN(3)) + fmt.Sprint(n) + strings.Repeat(" ", random.IntN(2))
	}
	ports := sets.New[int]()
	items := make([]string, random.IntN(2))
	for range 1 + random.IntN(3) {
		first, extraCount := lowestPort+random.IntN(portCount), random.IntN(8)
		for port := first; port <= first+extraCount; port++ {
			ports.Insert(port)
		}
		if extraCount == 0 {
			items = append(items, formatPort(first))
		} else {
			items = append(items, formatPort(first)+"-"+formatPort(first+extraCount))
		}
	}
	return strings.Join(items, ","), ports
}

func TestNodePortVerdictsFollowTheSetsOfPorts(t *testing.T) {
	gatekeeper := newUpstreamClient(t, "nodeports")
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		own, ownPorts := generateAnnotation(random)
		other, otherPorts := generateAnnotation(random)
		namespace := newAnnotatedNamespace(t, "own", own)
		gatekeeper.syncObject(t, newAnnotatedNamespace(t, "other", other))

		overlap := ownPorts.Intersection(otherPorts).Len() > 0
		if messages := gatekeeper.reviewObject(t, namespace, nil); overlap != (len(messages) > 0) {
			t.Errorf("%q and %q: overlap is %t, got %q", own, other, overlap, messages)
		}
		port := lowestPort + random.IntN(portCount)
		if messages := gatekeeper.reviewObject(t, newNodePortService(t, port), namespace); ownPorts.Has(port) != (len(messages) == 0) {
			t.Errorf("port %d in %q: got %q", port, own, messages)
		}
	}
}

// The overlap check splits the sorted ranges into buckets. A long range extends past the end of its bucket.
func TestOverlapsAreFoundAmongManyNamespaces(t *testing.T) {
	gatekeeper := newUpstreamClient(t, "nodeports")
	random := rand.New(rand.NewPCG(3, 4))
	var allocatedRanges [][2]int
	for i := range 300 {
		first := 1 + random.IntN(5000)
		allocatedRanges = append(allocatedRanges, [2]int{first, first + []int{0, 0, 0, 3, 40}[random.IntN(5)]})
		gatekeeper.syncObject(t, newAnnotatedNamespace(t, fmt.Sprint("team-", i), fmt.Sprintf("%d-%d", allocatedRanges[i][0], allocatedRanges[i][1])))
	}
	for range 200 {
		port := allocatedRanges[random.IntN(len(allocatedRanges))][random.IntN(2)] + random.IntN(2)
		overlap := slices.ContainsFunc(allocatedRanges, func(other [2]int) bool { return other[0] <= port && port <= other[1] })
		if messages := gatekeeper.reviewObject(t, newAnnotatedNamespace(t, "own", fmt.Sprint(port)), nil); overlap != (len(messages) > 0) {
			t.Errorf("port %d: overlap is %t, got %q", port, overlap, messages)
		}
	}
}

func BenchmarkNodePorts(b *testing.B) {
	for _, namespaces := range []int{5, 5000} {
		gatekeeper := newUpstreamClient(b, "nodeports")
		for i := range namespaces {
			first := 10000 + 10*i
			gatekeeper.syncObject(b, newAnnotatedNamespace(b, fmt.Sprint("team-", i), fmt.Sprintf("%d-%d,%d", first, first+4, first+6)))
		}
		size := fmt.Sprintf("%d namespaces/", namespaces)
		unallocated := newAnnotatedNamespace(b, "own", "10008-10009,59998-59999")
		gatekeeper.benchmarkReview(b, size+"Service", newNodePortService(b, 10008), unallocated, 0)
		unannotated := parseObject(b, "{apiVersion: v1, kind: Namespace, metadata: {name: own}}")
		gatekeeper.benchmarkReview(b, size+"Service with no range that omits its port", newNodePortService(b, 0), unannotated, 0)
		gatekeeper.benchmarkReview(b, size+"Service with no range that names its port", newNodePortService(b, 10008), unannotated, 0)
		gatekeeper.benchmarkReview(b, size+"free range", unallocated, nil, 0)
		gatekeeper.benchmarkReview(b, size+"range over every other", newAnnotatedNamespace(b, "own", "1-65535"), nil, 1)
	}
}
