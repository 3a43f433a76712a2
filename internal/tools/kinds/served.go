package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// readServedKinds returns the value of kube.ServedKinds, sorted by group, kind and descending stability.
func readServedKinds() ([]kube.Kind, error) {
	builtIn, err := readDiscoveryKinds()
	if err != nil {
		return nil, err
	}
	gatekeeper, err := readGatekeeperKinds()
	if err != nil {
		return nil, err
	}
	kinds := slices.Concat(builtIn, gatekeeper)
	slices.SortFunc(kinds, func(a, b kube.Kind) int {
		return cmp.Or(
			cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind),
			version.CompareKubeAwareVersionStrings(b.Version, a.Version), cmp.Compare(a.Resource, b.Resource),
		)
	})
	// A resource sorts before its subresources, which mostly have the same kind.
	isSameKind := func(a, b kube.Kind) bool { return a.Group == b.Group && a.Version == b.Version && a.Kind == b.Kind }
	return slices.CompactFunc(kinds, isSameKind), nil
}

// readDiscoveryKinds reads the discovery documents that Kubernetes records from a server with all APIs enabled.
func readDiscoveryKinds() ([]kube.Kind, error) {
	directory, err := findModuleDirectory("k8s.io/kubernetes")
	if err != nil {
		return nil, err
	}
	paths, err := filepath.Glob(filepath.Join(directory, "api/discovery/api*__v[0-9]*.json"))
	if err != nil || len(paths) == 0 {
		return nil, fmt.Errorf("find discovery documents in %s: %w", directory, cmp.Or(err, os.ErrNotExist))
	}
	var kinds []kube.Kind
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var list metav1.APIResourceList
		if err := json.Unmarshal(data, &list); err != nil {
			return nil, fmt.Errorf("decode %s: %w", path, err)
		}
		for _, resource := range list.APIResources {
			gvk := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			if resource.Version != "" {
				gvk.Group, gvk.Version = resource.Group, resource.Version
			}
			kinds = append(kinds, kube.Kind{
				Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind, Resource: resource.Name, Namespaced: resource.Namespaced,
			})
		}
	}
	return kinds, nil
}

// readGatekeeperKinds reads the CRDs of Gatekeeper's release manifest.
func readGatekeeperKinds() ([]kube.Kind, error) {
	directory, err := findModuleDirectory("github.com/open-policy-agent/gatekeeper/v3")
	if err != nil {
		return nil, err
	}
	input, err := manifest.Read([]string{filepath.Join(directory, "deploy/gatekeeper.yaml")}, nil)
	if err != nil {
		return nil, err
	}
	var kinds []kube.Kind
	for _, object := range input.Objects {
		if !object.Is(apiextensionsv1.GroupName, "CustomResourceDefinition") {
			continue
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := object.DecodeInto(&crd); err != nil {
			return nil, err
		}
		for _, crdVersion := range crd.Spec.Versions {
			if crdVersion.Served {
				kinds = append(kinds, kube.Kind{
					Group: crd.Spec.Group, Version: crdVersion.Name, Kind: crd.Spec.Names.Kind,
					Resource: crd.Spec.Names.Plural, Namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
				})
			}
		}
	}
	return kinds, nil
}

func findModuleDirectory(module string) (string, error) {
	output, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("find the directory of module %s: %w", module, err)
	}
	return strings.TrimSpace(string(output)), nil
}
