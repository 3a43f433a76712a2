// Package apiserver runs the API server's own stages: decoding and defaulting, the built-in admission plugins, and each
// kind's validation. It calls Kubernetes' code, with the inventory in place of etcd.
package apiserver

import (
	"context"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/tools/cache"

	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/parallel"
)

// Server simulates an API server with a fixed set of stored objects.
type Server struct {
	// ManagesFields enables the computation of managedFields, which doubles the cost of a request.
	ManagesFields bool

	byKind        map[schema.GroupKind][]*manifest.Object
	kinds         parallel.OnceMap[schema.GroupVersionKind, *kind]
	indexers      parallel.OnceMap[schema.GroupVersionKind, cache.Indexer]
	resources     sync.Map // schema.GroupResource -> *kind, in any version
	getPlugins    func() ([]plugin, error)
	getAuthorizer func() authorizer.Authorizer
}

// New returns a Server that stores objects. They are decoded on first use.
func New(objects []*manifest.Object) *Server {
	s := &Server{byKind: map[schema.GroupKind][]*manifest.Object{}}
	for _, object := range objects {
		kind := object.GroupVersionKind().GroupKind()
		s.byKind[kind] = append(s.byKind[kind], object)
	}
	s.getPlugins, s.getAuthorizer = sync.OnceValues(s.newPlugins), sync.OnceValue(s.newAuthorizer)
	return s
}

// DecodeAndValidate decodes and defaults a built-in object into target, which may be any version of its kind. If validate is
// true and the object could not be created, it returns the first validation error with its line.
func DecodeAndValidate(object *manifest.Object, target runtime.Object, validate bool) error {
	k := newBuiltInKind(object.GroupVersionKind())
	if k == nil {
		return object.Origin.Errorf("%s has no kind %q", object.GetAPIVersion(), object.GetKind())
	}
	internal, unknownFields, err := k.decode(object.Object)
	if err == nil && validate {
		if len(unknownFields) > 0 {
			return newFieldError(object, strings.Trim(strings.TrimPrefix(unknownFields[0], "unknown field "), `"`), unknownFields[0])
		}
		if messages := k.prepareCreate(k.newRequestContext(context.Background(), "", ""), internal); len(messages) > 0 {
			path, _, _ := strings.Cut(messages[0], ":")
			return newFieldError(object, path, messages[0])
		}
	}
	if err == nil {
		err = scheme.Convert(internal, target, nil)
	}
	if err != nil {
		return object.Origin.Errorf("%s: %w", object.Title(), err)
	}
	return nil
}

func newFieldError(object *manifest.Object, path, message string) error {
	return object.Origin.At(SplitFieldPath(path)...).Errorf("%s: %s", object.Title(), message)
}

// SplitFieldPath splits a Kubernetes field path, such as spec.validations[0].expression, into its keys and indexes.
func SplitFieldPath(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(".[]", r) })
}

// CheckServed returns an error at object if no server serves its apiVersion and kind.
func CheckServed(object *manifest.Object) error {
	if reason := kube.FindUnservedReason(object.GroupVersionKind()); reason != "" {
		return object.Origin.At("apiVersion").Errorf("%s: %s", object.Title(), reason)
	}
	return nil
}
