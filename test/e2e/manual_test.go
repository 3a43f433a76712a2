//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

const (
	readme       = "../../README.md"
	deliveryPage = "../../docs/delivery.md"
)

// findCodeBlock returns the first code block in page that contains text. Tests run the documented commands to keep them
// correct.
func findCodeBlock(tb testing.TB, page, text string) string {
	tb.Helper()
	content, err := os.ReadFile(page)
	requireNoError(tb, err)
	for _, block := range regexp.MustCompile("(?s)```(?:sh|yaml)\n(.*?)```").FindAllStringSubmatch(string(content), -1) {
		if strings.Contains(block[1], text) {
			return block[1]
		}
	}
	tb.Fatalf("%s has no block with %q", page, text)
	return ""
}

func readKubectlScript(t *testing.T) string {
	t.Helper()
	return findCodeBlock(t, deliveryPage, "kubectl apply -R")
}
