//go:build unix

package bench

import (
	"fmt"
	"testing"
)

// BenchmarkDiff compares diff with the two checks that it replaces, for a change that touches every pinned pod.
func BenchmarkDiff(b *testing.B) {
	tenantgate, from, to := buildBinary(b), writeText(b, nil), writeText(b, []byte("placement: {poolKey: example.com/pool}"))
	for _, podCount := range []int{1, 20_000} {
		b.Run(fmt.Sprint(podCount, " pods"), func(b *testing.B) {
			input := writeCluster(b, min(podCount, 100), min(podCount, 20), podCount)
			const twoChecks = `"$0" check --settings "$1" "$3"; "$0" check --settings "$2" "$3"`
			diffCommand := command{tenantgate, "diff", "--from", from, "--to", to, input}
			compareCommands(b, 3, "diff", "checks", diffCommand, command{"sh", "-c", twoChecks, tenantgate, from, to, input})
		})
	}
}
