package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/tenantgate/tenantgate/internal/parallel"
)

// ErrAliases is the error for a document whose aliases would exceed a memory limit.
var ErrAliases = errors.New("aliases expand to more than the limit")

// chargeAliases adds the aliases of sources to p's total, in order. It sets err on each source that would exceed
// maxTotalAliasBytes.
func (p *Parser) chargeAliases(sources []*documentSource) {
	excessBytes := parallel.Each(sources, func(s *documentSource) int {
		if !s.mayHaveAliases() {
			return 0
		}
		root, _ := s.parse() // decode reports the errors of both calls.
		size, _ := s.measureAliases(root)
		return max(size-len(s.data), 0)
	})
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for i, s := range sources {
		if p.totalAliasBytes+excessBytes[i] > maxTotalAliasBytes {
			s.err = s.newOrigin(s.firstLine).Errorf("%w of %d MiB for all documents together", ErrAliases, maxTotalAliasBytes>>20)
			continue
		}
		p.totalAliasBytes += excessBytes[i]
	}
}

func (s *documentSource) mayHaveAliases() bool {
	return !s.isJSON && bytes.IndexByte(s.data, '*') >= 0 && bytes.IndexByte(s.data, '&') >= 0
}

// measureAliases returns the bytes that expanding the aliases under root would add, without expanding them. It
// returns an error at the alias that exceeds maxAliasBytes. root may be nil.
func (s *documentSource) measureAliases(root *yaml.Node) (int, error) {
	if root == nil || !s.mayHaveAliases() {
		return 0, nil
	}
	total, sizes := 0, anchorSizes{}
	for stack := []*yaml.Node{root}; len(stack) > 0; {
		node := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for _, child := range slices.Backward(node.Content) {
			stack = append(stack, child)
		}
		if node.Kind == yaml.AliasNode {
			total += sizes.measure(node.Alias)
		}
		if total > maxAliasBytes {
			return 0, s.newOrigin(s.getLine(node)).Errorf("%w of %d MiB", ErrAliases, maxAliasBytes>>20)
		}
	}
	return total, nil
}

// anchorSizes caches the expanded size of anchored nodes.
type anchorSizes map[*yaml.Node]int

// measure returns the expanded size of node in bytes, up to maxAliasBytes+1.
func (sizes anchorSizes) measure(node *yaml.Node) int {
	const tooLarge = maxAliasBytes + 1
	node = cmp.Or(node.Alias, node)
	if node.Anchor != "" {
		if size, isCached := sizes[node]; isCached {
			return size
		}
		sizes[node] = tooLarge // This is the result if node contains an alias of itself.
	}
	size := len(node.Value) + len(`"",`)
	for _, child := range node.Content {
		size = min(size+sizes.measure(child), tooLarge)
	}
	if node.Anchor != "" {
		sizes[node] = size
	}
	return size
}
