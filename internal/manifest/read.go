package manifest

import (
	"errors"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// Suffixes are the extensions of the files that may hold objects.
var Suffixes = []string{".yaml", ".yml", ".json"}

// Input is the result of Read.
type Input struct {
	Objects []*Object
}

// Read calls Read on a new Parser.
func Read(paths []string, stdin io.Reader) (Input, error) { return new(Parser).Read(paths, stdin) }

// Read returns every object in the files and directories of paths, in order, or the first error. It does not run kustomize.
func (p *Parser) Read(paths []string, stdin io.Reader) (Input, error) {
	files, err := fileutil.Find(paths, Suffixes...)
	if err != nil {
		return Input{}, err
	}
	var entries []Entry
	for _, part := range slices.Concat(p.ReadFiles(files, stdin, nil)...) {
		if part.Err != nil {
			return Input{}, part.Err
		}
		entries = append(entries, part.Entries...)
	}
	objects, _ := Partition(entries)
	return Input{objects}, nil
}

// Part is the result of reading one document, or one item of a List.
type Part struct {
	Entries []Entry
	Err     error
	// Text is the document's source. It is nil if Err applies to the whole file.
	Text []byte

	// isNonObject is true for a valid document that does not resemble a Kubernetes object.
	isNonObject bool
}

// ReadParts calls ReadFiles on a new Parser, for one file.
func ReadParts(file fileutil.File, stdin io.Reader, isDeferred func(schema.GroupKind) bool) []Part {
	return new(Parser).ReadFiles([]fileutil.File{file}, stdin, isDeferred)[0]
}

// ReadFiles returns the parts of each file. An error in one document does not affect the others. A file that is not
// explicit and has nothing that resembles an object has no parts. An object stays Pending if isDeferred, which may be
// nil, accepts its kind. isDeferred must accept only namespaced kinds.
func (p *Parser) ReadFiles(files []fileutil.File, stdin io.Reader, isDeferred func(schema.GroupKind) bool) [][]Part {
	type splitFile struct {
		fileutil.File
		sources []*documentSource
		err     error
	}
	splitFiles := parallel.Each(files, func(file fileutil.File) splitFile {
		sources, err := readSources(file, stdin)
		return splitFile{file, sources, err}
	})
	var allSources []*documentSource
	for _, file := range splitFiles {
		allSources = append(allSources, file.sources...)
	}
	p.chargeAliases(allSources)
	return parallel.Each(splitFiles, func(file splitFile) []Part {
		if file.err != nil {
			return []Part{{Err: file.err}}
		}
		parts := parallel.Each(file.sources, func(s *documentSource) (part Part) {
			defer s.newOrigin(s.firstLine).RecoverPanic(&part.Err)
			return s.readPart(isDeferred)
		})
		if !file.IsExplicit && !slices.ContainsFunc(parts, func(part Part) bool { return !part.isNonObject }) {
			return nil
		}
		return parts
	})
}

func readSources(file fileutil.File, stdin io.Reader) (_ []*documentSource, err error) {
	var data []byte
	switch {
	case file.Path == fileutil.Stdin:
		file.Path = "<stdin>"
		data, err = readAll(file.Path, stdin)
	case file.Err != nil:
		err = newFileError(file.Path, file.Err)
	default:
		data, err = ReadText(file.Path)
	}
	if err != nil {
		return nil, err
	}
	return splitObjects(file.Path, data)
}

func (s *documentSource) readPart(isDeferred func(schema.GroupKind) bool) Part {
	if isDeferred != nil && isDeferred(s.parseHeaderKind()) && !s.mayBeEncrypted() && s.err == nil {
		return Part{Entries: []Entry{&Pending{source: s}}}
	}
	document, err := s.decode(Kubectl)
	if err != nil || document.Value == nil && s.list == nil {
		return Part{Err: err, Text: s.data, isNonObject: err == nil}
	}
	objects, err := document.Objects()
	isSingleObject := len(objects) == 1 && objects[0].Origin.path == nil
	if isDeferred != nil && isSingleObject && isDeferred(objects[0].GroupVersionKind().GroupKind()) {
		return Part{Entries: []Entry{&Pending{source: s}}}
	}
	return Part{ToEntries(objects), err, s.data, s.list == nil && !document.resemblesObject() && !errors.Is(err, ErrEncrypted)}
}

// resemblesObject distinguishes an object, even an invalid one, from a chart, a values file or a tool's configuration,
// which have some of the same fields.
func (d Document) resemblesObject() bool {
	fields, _ := d.Value.(map[string]any)
	apiVersion, kind := d.GetString("apiVersion"), d.GetString("kind")
	switch {
	case d.isToolConfiguration():
		return false
	case fields["metadata"] != nil:
		return apiVersion != "" || kind != "" || fields["spec"] != nil
	default:
		return apiVersion != "" && kind != "" && (fields["spec"] != nil || fields["items"] != nil || fields["request"] != nil)
	}
}

// isToolConfiguration reports whether d has the API group of a tool, and so is never applied to a cluster.
func (d Document) isToolConfiguration() bool {
	group, _, _ := strings.Cut(d.GetString("apiVersion"), "/")
	return slices.Contains([]string{"kustomize.config.k8s.io", "test.gatekeeper.sh", "tenantgate.dev", "skaffold"}, group)
}
