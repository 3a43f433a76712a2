package kustomize

import (
	"encoding/json"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
)

// The library has no option to disable its HTTP client or its Git clones. It therefore reads only the equivalent
// kustomizations that this file generates, which have no URL.

var (
	// pathField matches the fields, of a kustomization or a built-in plugin, whose values the library loads.
	pathField = regexp.MustCompile(`(?i)^(paths?|files|envs?|targetFilePath|crds|configurations|patchesStrategicMerge)$`)
	// httpURL matches a URL, which in a generator may follow "key=".
	httpURL = regexp.MustCompile(`(?i)^([^=\n]*=)?https?:`)
)

// containsURL reports whether the library would download a file for value. isPath is true if value is in a path field.
func containsURL(value any, isPath bool) bool {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if key != "commonAnnotations" && key != "annotations" && containsURL(field, pathField.MatchString(key)) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return containsURL(item, isPath) })
	case string:
		return isPath && httpURL.MatchString(value)
	}
	return false
}

// sanitize stores in b.sanitized the file that the library reads for k, and for each kustomization that k uses.
func (b *build) sanitize(k *Kustomization) error {
	if _, isVisited := b.sanitized[k.directory]; isVisited {
		return nil
	}
	b.sanitized[k.directory] = nil
	for _, dependency := range k.dependencies {
		if err := b.sanitize(dependency); err != nil {
			return err
		}
	}
	spec, err := k.decodeSpec()
	if err != nil {
		return err
	}
	for _, plugins := range []*[]string{&spec.Generators, &spec.Transformers, &spec.Validators} {
		*plugins, err = b.inlinePlugins(k, *plugins)
		if err != nil {
			return err
		}
	}
	spec.BuildMetadata = append(spec.BuildMetadata, types.OriginAnnotations)
	b.sanitized[k.directory] = spec
	return nil
}

// decodeSpec returns k's fields, with no entry that the library could parse as a Git URL.
func (k *Kustomization) decodeSpec() (_ *types.Kustomization, err error) {
	origin := k.document.Origin
	defer origin.RecoverPanic(&err)
	spec := &types.Kustomization{}
	encoded, err := json.Marshal(k.document.Value)
	if err == nil {
		err = spec.Unmarshal(encoded)
	}
	switch {
	case err != nil:
		return nil, origin.Errorf("%w", err)
	case containsURL(k.document.Value, false):
		return nil, origin.Errorf("it %s", needsNetwork)
	}
	spec.FixKustomization() // It replaces bases and imageTags.
	for _, entries := range [][]string{spec.Resources, spec.Components, spec.Generators, spec.Transformers, spec.Validators} {
		for i, entry := range entries {
			if remoteEntry.MatchString(entry) {
				entries[i] = "./" + entry
			}
		}
	}
	return spec, nil
}

// inlinePlugins returns the plugin configurations of entries as inline text, or an error if one has a URL. A directory
// can compute a configuration with patches, so the files and directories of entries are built first.
func (b *build) inlinePlugins(k *Kustomization, entries []string) (configurations []string, err error) {
	factory := resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory())
	var outputs []resmap.ResMap
	var paths []string
	for _, entry := range entries {
		if inline, err := factory.NewResMapFromBytes([]byte(entry)); err == nil {
			outputs = append(outputs, inline)
		} else {
			paths = append(paths, entry)
		}
	}
	if paths != nil {
		// Without this annotation, the output would omit a configuration that is marked as local.
		annotations := map[string]string{konfig.IgnoredByKustomizeAnnotation: "false"}
		b.sanitized[k.directory] = &types.Kustomization{Resources: paths, CommonAnnotations: annotations}
		output, err := b.runKustomizer(k.directory)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, output)
	}
	for _, output := range outputs {
		for _, plugin := range output.Resources() {
			fields, err := plugin.Map()
			if err != nil {
				return nil, err
			}
			if containsURL(fields, false) {
				return nil, k.document.Origin.Errorf("it %s", needsNetwork)
			}
			encoded, err := json.Marshal(fields)
			if err != nil {
				return nil, err
			}
			configurations = append(configurations, string(encoded))
		}
	}
	return configurations, nil
}
