package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenantgate/tenantgate/internal/parallel"
)

// Document is a YAML or JSON value with its source location.
type Document struct {
	Origin Origin
	Value  any
}

// Parser reads documents, and limits the total bytes that their aliases add. Use one for a whole run. The zero value
// is ready to use, and it is safe for concurrent use.
type Parser struct {
	mutex           sync.Mutex
	totalAliasBytes int
}

// Parse calls Parse on a new Parser.
func Parse(file string, data []byte, dialect Dialect) ([]Document, error) {
	return new(Parser).Parse(file, data, dialect)
}

// ParseFile calls ParseFile on a new Parser.
func ParseFile(path string, dialect Dialect) ([]Document, error) {
	return new(Parser).ParseFile(path, dialect)
}

// Parse decodes data, a UTF-8 stream of YAML or JSON documents from file. It omits empty documents.
func (p *Parser) Parse(file string, data []byte, dialect Dialect) ([]Document, error) {
	sources, err := splitDocuments(file, data)
	if err != nil {
		return nil, err
	}
	p.chargeAliases(sources)
	documents, err := parallel.Map(sources, func(s *documentSource) (Document, error) { return s.decode(dialect) })
	return slices.DeleteFunc(documents, func(d Document) bool { return d.Value == nil }), err
}

// ParseFile reads and parses the file at path.
func (p *Parser) ParseFile(path string, dialect Dialect) ([]Document, error) {
	data, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return p.Parse(path, data, dialect)
}

// ReadText returns a file's content as UTF-8.
func ReadText(path string) ([]byte, error) {
	file, err := openFile(path)
	if err != nil {
		return nil, newFileError(path, err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
		return nil, newFileSizeError(path)
	}
	return readAll(path, file)
}

// openFile is os.Open with a timeout for a named pipe that has no writer.
func openFile(path string) (*os.File, error) {
	if info, err := os.Stat(path); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return os.Open(path)
	}
	var file *os.File
	opened := make(chan error, 1)
	go func() {
		var err error
		file, err = os.Open(path)
		opened <- err
	}()
	select {
	case err := <-opened:
		return file, err
	case <-time.After(pipeOpenTimeout):
		return nil, fmt.Errorf("timed out after %s waiting for a writer to open the named pipe", pipeOpenTimeout)
	}
}

func readAll(name string, reader io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(reader, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, newFileSizeError(name)
	}
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, newFileError(name, err)
	}
	return data, nil
}

func newFileSizeError(name string) error {
	return Origin{File: name}.Errorf("the input is larger than the limit of %d MiB", maxFileBytes>>20)
}

func newFileError(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return &Error{Origin: Origin{File: path}, Err: err}
}

func (s *documentSource) decode(dialect Dialect) (Document, error) {
	if s.err != nil {
		return Document{}, s.err
	}
	value, isJSON := s.decodeJSON()
	document := Document{Origin: s.newOrigin(s.firstLine), Value: value}
	if !isJSON {
		root, err := s.parse()
		if root == nil {
			return Document{}, err
		}
		document.Origin.Line = s.getLine(root)
		if _, err := s.measureAliases(root); err != nil {
			return Document{}, err
		}
		document.Value, err = (&converter{source: s, dialect: dialect}).convert(root)
		if err != nil {
			return Document{}, err
		}
	}
	if s.list != nil {
		s.list.setItemKind(document)
	}
	return document, nil
}

// Redecode decodes a document that Parse returned in another dialect.
func (d Document) Redecode(dialect Dialect) (Document, error) { return d.Origin.source.decode(dialect) }

// Field returns the value at path, a sequence of field names and list indexes. Its Value is nil if there is none.
func (d Document) Field(path ...string) Document {
	value, found := GetValue(d.Value, path)
	if !found {
		return Document{Origin: d.Origin}
	}
	return Document{Origin: d.Origin.At(path...), Value: value}
}

// GetValue returns the value at path, a sequence of field names and list indexes.
func GetValue(value any, path []string) (_ any, found bool) {
	for _, element := range path {
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[element]
		case []any:
			index, err := strconv.Atoi(element)
			found = err == nil && index >= 0 && index < len(parent)
			if found {
				value = parent[index]
			}
		default:
			found = false
		}
		if !found {
			return nil, false
		}
	}
	return value, true
}

// Items returns the items of d, or none if d is not a list.
func (d Document) Items() []Document {
	list, _ := d.Value.([]any)
	items := make([]Document, len(list))
	for i, value := range list {
		items[i] = Document{Origin: d.Origin.At(strconv.Itoa(i)), Value: value}
	}
	return items
}

// GetString returns the value of d's field, or "" if it is not a string.
func (d Document) GetString(field string) string {
	fields, _ := d.Value.(map[string]any)
	value, _ := fields[field].(string)
	return value
}
