package manifest

import (
	"regexp"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Entry is an object of the input: an *Object, or a *Pending one.
type Entry interface {
	Load() (*Object, error)
}

// Pending is an undecoded object of a namespaced kind. It needs about a tenth of the memory of an Object.
type Pending struct {
	// Namespace is the default for an object that has none.
	Namespace string

	source *documentSource
}

// Load decodes the object. The result is not cached.
func (p *Pending) Load() (*Object, error) {
	document, err := p.source.decode(Kubectl)
	if err != nil {
		return nil, err
	}
	object, err := document.toValidObject()
	if err == nil && object.GetNamespace() == "" {
		object.SetNamespace(p.Namespace)
	}
	return object, err
}

// Load returns o.
func (o *Object) Load() (*Object, error) { return o, nil }

// ToEntries returns objects as entries.
func ToEntries(objects []*Object) []Entry {
	entries := make([]Entry, len(objects))
	for i, object := range objects {
		entries[i] = object
	}
	return entries
}

// Partition splits entries into decoded objects and pending ones.
func Partition(entries []Entry) (decoded []*Object, pending []*Pending) {
	for _, entry := range entries {
		switch entry := entry.(type) {
		case *Object:
			decoded = append(decoded, entry)
		case *Pending:
			pending = append(pending, entry)
		}
	}
	return decoded, pending
}

// Each pattern matches a document whose first three keys are apiVersion, kind and metadata, so its kind is unambiguous.
// A later duplicate key with another value is a decoding error.
var (
	documentHeader = regexp.MustCompile(`\A(?:---\r?\n)?(?:(?:#[ -~]*)?\r?\n)*apiVersion: ([\w./]+)\r?\nkind: (\w+)\r?\nmetadata:\s`)
	itemHeader     = regexp.MustCompile(`\A *- apiVersion: ([\w./]+)\r?\n +kind: (\w+)\r?\n +metadata:\s`)
)

// parseHeaderKind returns the kind of s if it starts like the YAML of kubectl and Helm, and otherwise the zero value.
// It avoids a second parse, which would be a quarter of a large run.
func (s *documentSource) parseHeaderKind() schema.GroupKind {
	header := documentHeader
	if s.list != nil {
		header = itemHeader
	}
	found := header.FindSubmatch(s.data[:min(len(s.data), 256)])
	if found == nil {
		return schema.GroupKind{}
	}
	return schema.FromAPIVersionAndKind(string(found[1]), string(found[2])).GroupKind()
}

// PeekKind returns the object's kind. It decodes the object only if the first lines do not give the kind, and
// returns the zero value if that fails.
func (p *Pending) PeekKind() schema.GroupKind {
	if kind := p.source.parseHeaderKind(); !kind.Empty() {
		return kind
	}
	object, err := p.Load()
	if err != nil {
		return schema.GroupKind{}
	}
	return object.GroupVersionKind().GroupKind()
}
