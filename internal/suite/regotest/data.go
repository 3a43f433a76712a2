package regotest

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/loader"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/suite/harness"
	"github.com/tenantgate/tenantgate/internal/suite/table"
)

// Data holds the JSON and YAML files that unit tests read under data. As in `opa test`, a file's content is mounted at
// the path of its directory, relative to the run's path. Only the files that a test refers to are read, because most
// YAML in a policy repository is not data.
type Data struct {
	roots    []string
	explicit map[string]any
	listings harness.Memo[string, []dataFile]
	values   harness.Memo[string, any]
	texts    harness.Memo[string, []byte]
}

type dataFile struct {
	path  string
	mount dataPath
}

// LoadData sets the run's paths to roots, and reads every file under the explicit paths. An explicit path may have the
// form "name:path".
func (d *Data) LoadData(roots, explicit []string) error {
	for _, root := range roots {
		d.roots = append(d.roots, filepath.Clean(strings.TrimSuffix(root, "...")))
	}
	d.explicit = map[string]any{}
	for _, argument := range explicit {
		prefix, root := loader.SplitPrefix(argument)
		files, err := d.listFiles(root)
		if err != nil {
			return err
		}
		if len(files) == 0 {
			return manifest.Origin{File: root}.Errorf("there is no JSON or YAML file to load as data")
		}
		for _, file := range files {
			d.explicit, err = d.mergeFile(d.explicit, dataFile{file.path, slices.Concat(prefix, file.mount)}, nil)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Data) listFiles(root string) ([]dataFile, error) {
	return d.listings.Get(root, func() ([]dataFile, error) {
		found, err := fileutil.Find([]string{root}, ".json", ".yaml", ".yml")
		var files []dataFile
		for _, file := range found {
			switch directory, _ := filepath.Rel(root, filepath.Dir(file.Path)); {
			case IsRegoPath(file.Path):
			case file.IsExplicit || directory == ".":
				files = append(files, dataFile{path: file.Path})
			default:
				files = append(files, dataFile{file.Path, strings.Split(filepath.ToSlash(directory), "/")})
			}
		}
		return files, err
	})
}

// collectData returns the data that unit refers to. A path that neither a rule nor the run's paths provide is searched
// for in directory, and then in each parent directory.
func (d *Data) collectData(directory string, unit *compilationUnit) (data map[string]any, err error) {
	data = map[string]any{}
	for _, path := range unit.dataReferences {
		if len(unit.rules.find(path)) > 0 {
			continue
		}
		data, err = d.mergeFilesAt(data, path, d.roots...)
		if err != nil {
			return nil, err
		}
		for root := directory; d.isInsideRoots(root); root = filepath.Join(root, "..") {
			if hasRootKey(data, path) || hasRootKey(d.explicit, path) {
				break
			}
			data, err = d.mergeFilesAt(data, path, root)
			if err != nil {
				return nil, err
			}
		}
	}
	data, _ = mergeMaps(data, d.explicit)
	return data, nil
}

// isInsideRoots reports whether directory is below a directory of d.roots, or contains a file of d.roots.
func (d *Data) isInsideRoots(directory string) bool {
	return slices.ContainsFunc(d.roots, func(root string) bool {
		if info, err := os.Stat(root); err == nil && !info.IsDir() {
			return toAbsolute(filepath.Dir(root)) == toAbsolute(directory)
		}
		return toAbsolute(root) != toAbsolute(directory) && countParentSteps(toAbsolute(root), toAbsolute(directory)) == 0
	})
}

func (d *Data) mergeFilesAt(data map[string]any, path dataPath, roots ...string) (map[string]any, error) {
	for _, root := range roots {
		files, err := d.listFiles(root)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			switch {
			case file.mount.hasPrefix(path):
				data, err = d.mergeFile(data, file, nil)
			case path.hasPrefix(file.mount) && d.mayContainKey(file, path[len(file.mount)]):
				data, err = d.mergeFile(data, file, &path[len(file.mount)])
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return data, nil
}

func (d *Data) readText(file dataFile) ([]byte, error) {
	return d.texts.Get(file.path, func() ([]byte, error) { return manifest.ReadText(file.path) })
}

// mayContainKey reports whether file's text contains key, so that intentionally invalid fixtures are not parsed. It is
// false for a table, whose inventory is not data.inventory.
func (d *Data) mayContainKey(file dataFile, key string) bool {
	text, _ := d.readText(file)
	return bytes.Contains(text, []byte(key)) && !bytes.Contains(text, []byte(table.Kind))
}

// mergeFile returns data with the content of file, or with only its field *key if key is not nil.
func (d *Data) mergeFile(data map[string]any, file dataFile, key *string) (map[string]any, error) {
	origin := manifest.Origin{File: file.path}
	value, err := d.values.Get(file.path, func() (value any, err error) {
		text, err := d.readText(file)
		if err != nil {
			return nil, err
		}
		decode := util.Unmarshal
		if strings.EqualFold(filepath.Ext(file.path), ".json") {
			decode = util.UnmarshalJSON
		}
		if err := decode(text, &value); err != nil {
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				origin.Line = 1 + bytes.Count(text[:min(int(syntax.Offset), len(text))], []byte("\n"))
			}
			// OPA's YAML errors quote values, which may be a Secret's.
			if _, parseErr := manifest.Parse(file.path, text, manifest.Kubectl); parseErr != nil && origin.Line == 0 {
				return nil, parseErr
			}
			return nil, origin.Errorf("reading it as data: %w", err)
		}
		return value, nil
	})
	if err != nil || value == nil && len(file.mount) == 0 {
		return data, err
	}
	if key != nil {
		fields, _ := value.(map[string]any)
		part, found := fields[*key]
		if !found {
			return data, nil
		}
		value = map[string]any{*key: part}
	}
	for _, name := range slices.Backward(file.mount) {
		value = map[string]any{name: value}
	}
	fields, isMap := value.(map[string]any)
	if !isMap {
		return nil, origin.Errorf("a file at the top of data must hold a map; move it to a directory, whose name becomes its key")
	}
	data, conflict := mergeMaps(data, fields)
	if conflict != nil {
		return nil, origin.Errorf("another data file gives data.%s a different value", strings.Join(conflict, "."))
	}
	return data, nil
}

// mergeMaps deeply merges override into a copy of base. conflict is the path of a value that override changed, or nil.
func mergeMaps(base, override map[string]any) (merged map[string]any, conflict dataPath) {
	merged = maps.Clone(base)
	for key, value := range override {
		old, exists := base[key]
		oldMap, wasMap := old.(map[string]any)
		if newMap, isMap := value.(map[string]any); wasMap && isMap {
			var inner dataPath
			value, inner = mergeMaps(oldMap, newMap)
			if inner != nil {
				conflict = append(dataPath{key}, inner...)
			}
		} else if exists && !reflect.DeepEqual(old, value) {
			conflict = dataPath{key}
		}
		merged[key] = value
	}
	return merged, conflict
}

// hasRootKey reports whether data has the first element of path. A test may expect the rest of path to be undefined.
func hasRootKey(data map[string]any, path dataPath) bool {
	_, found := data[path[0]]
	return found
}
