package manifest

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

const twoDocuments = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}\n---\n" +
	"{apiVersion: v1, kind: Pod, metadata: {name: b}}\n"

func TestPanicWhileReadingFailsOneDocument(t *testing.T) {
	parts := ReadParts(fileutil.File{Path: fileutil.Stdin, IsExplicit: true}, strings.NewReader(twoDocuments), func(kind schema.GroupKind) bool {
		if kind.Kind == "Pod" {
			panic("nil map")
		}
		return false
	})
	if len(parts) != 2 || len(parts[0].Entries) != 1 || parts[1].Err == nil {
		t.Fatalf("got %+v, expected one object and one error", parts)
	}
	if expected := "<stdin>:2: internal error (panic): nil map"; parts[1].Err.Error() != expected {
		t.Errorf("got %q, expected %q", parts[1].Err, expected)
	}
}

func TestPanicInAWorkerNamesTheEntry(t *testing.T) {
	isPod := func(kind schema.GroupKind) bool { return kind.Kind == "Pod" }
	parts := ReadParts(fileutil.File{Path: fileutil.Stdin, IsExplicit: true}, strings.NewReader(twoDocuments), isPod)
	for i, location := range []string{"<stdin>:1", "<stdin>:2"} {
		_, err := parallel.Map(parts[i].Entries, func(Entry) (int, error) { panic("nil map") })
		if expected := location + ": internal error (panic): nil map"; err == nil || err.Error() != expected {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
}
