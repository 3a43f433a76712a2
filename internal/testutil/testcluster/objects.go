package testcluster

import (
	"errors"
	"io"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ParseObjects decodes a YAML stream.
func ParseObjects(tb testing.TB, stream string) []*unstructured.Unstructured {
	tb.Helper()
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(stream))
	for {
		var object *unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		requireNoError(tb, err)
		if object != nil {
			objects = append(objects, object)
		}
	}
}

// Apply is ApplyObjects for a YAML stream.
func (c *Cluster) Apply(tb testing.TB, stream string) {
	tb.Helper()
	c.ApplyObjects(tb, ParseObjects(tb, stream)...)
}

// ApplyObjects applies each object in turn, server-side and as the administrator.
// It waits for a kind whose CRD is not served yet.
func (c *Cluster) ApplyObjects(tb testing.TB, objects ...*unstructured.Unstructured) {
	tb.Helper()
	for _, object := range objects {
		WaitUntil(tb, object.GetKind()+" is served", func() error {
			err := c.Client.Apply(tb.Context(), client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.FieldOwner("test"), client.ForceOwnership)
			if err != nil && !meta.IsNoMatchError(err) {
				tb.Fatalf("applying %s %s: %v", object.GetKind(), object.GetName(), err)
			}
			return err
		})
	}
}

// AddNamespace creates a Namespace and its default ServiceAccount.
func (c *Cluster) AddNamespace(tb testing.TB, name string, labels map[string]string) {
	tb.Helper()
	requireNoError(tb, c.Client.Create(tb.Context(), &corev1.Namespace{Name: name, Labels: maps.Clone(labels)}))
	account := &corev1.ServiceAccount{Namespace: name, Name: "default"}
	requireNoError(tb, client.IgnoreAlreadyExists(c.Client.Create(tb.Context(), account)))
}

// AddNode creates a Node with enough capacity for any test.
func (c *Cluster) AddNode(tb testing.TB, name string, labels map[string]string, taints ...corev1.Taint) {
	tb.Helper()
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("1000"),
		corev1.ResourceMemory: resource.MustParse("1Ti"),
		corev1.ResourcePods:   resource.MustParse("5000"),
	}
	requireNoError(tb, c.Client.Create(tb.Context(), &corev1.Node{
		Name: name, Labels: maps.Clone(labels),
		Spec:   corev1.NodeSpec{Taints: taints},
		Status: corev1.NodeStatus{Capacity: capacity, Allocatable: capacity},
	}))
}
