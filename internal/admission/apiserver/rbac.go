package apiserver

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/authorization/union"
	rbaclisters "k8s.io/client-go/listers/rbac/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

// DefaultUser is the username of a request that specifies none.
const DefaultUser = "tenantgate:unnamed"

// addImpliedGroups defaults the username, and adds the groups that authentication gives such a user.
func addImpliedGroups(userInfo authenticationv1.UserInfo) authenticationv1.UserInfo {
	userInfo.Username = cmp.Or(userInfo.Username, DefaultUser)
	implied := []string{user.AllAuthenticated}
	if namespace, _, err := serviceaccount.SplitUsername(userInfo.Username); err == nil {
		implied = append(serviceaccount.MakeGroupNames(namespace), implied...)
	}
	if userInfo.Username != user.Anonymous {
		hasGroup := func(group string) bool { return slices.Contains(userInfo.Groups, group) }
		userInfo.Groups = slices.Concat(userInfo.Groups, slices.DeleteFunc(implied, hasGroup))
	}
	return userInfo
}

func convertUserInfo(userInfo authenticationv1.UserInfo) user.Info {
	info := &user.DefaultInfo{Name: userInfo.Username, UID: userInfo.UID, Groups: userInfo.Groups}
	for key, values := range userInfo.Extra {
		if info.Extra == nil {
			info.Extra = map[string][]string{}
		}
		info.Extra[key] = values
	}
	return info
}

// Authorize evaluates attributes against Kubernetes' default roles and the inventory's. DefaultUser has no role, but is
// allowed everything in a cluster-scoped request, which only an administrator could make.
func (c *Call) Authorize(ctx context.Context, attributes authorizer.Attributes) (authorizer.Decision, string, error) {
	if c.Namespace() == "" {
		return c.Server.authorizeOutsideNamespaces(ctx, attributes)
	}
	return c.Server.getAuthorizer().Authorize(ctx, attributes)
}

func (s *Server) authorizeOutsideNamespaces(ctx context.Context, attributes authorizer.Attributes) (authorizer.Decision, string, error) {
	if attributes.GetUser().GetName() == DefaultUser {
		return authorizer.DecisionAllow, "", nil
	}
	return s.getAuthorizer().Authorize(ctx, attributes)
}

func (s *Server) newAuthorizer() authorizer.Authorizer {
	objects := slices.Concat(
		convertRBACObjects(bootstrappolicy.ClusterRoles()), convertRBACObjects(bootstrappolicy.ControllerRoles()),
		convertRBACObjects(bootstrappolicy.ClusterRoleBindings()), convertRBACObjects(bootstrappolicy.ControllerRoleBindings()),
	)
	for namespace, roles := range bootstrappolicy.NamespaceRoles() {
		objects = slices.Concat(objects, convertRBACObjects(roles), convertRBACObjects(bootstrappolicy.NamespaceRoleBindings()[namespace]))
	}
	for kind, suppliedObjects := range s.byKind {
		if kind.Group == rbacv1.GroupName {
			objects = append(objects, suppliedObjects...)
		}
	}
	// The supplied roles have already passed ConvertToStored, so it cannot fail. This call aggregates them with the default
	// roles.
	objects, _ = admission.ConvertToStored(objects)
	rbacServer := New(objects)
	getIndexer := func(kind string) cache.Indexer {
		return rbacServer.getIndexer(rbacv1.SchemeGroupVersion.WithKind(kind))
	}
	roles := rbac.New(
		&rbac.RoleGetter{Lister: rbaclisters.NewRoleLister(getIndexer("Role"))},
		&rbac.RoleBindingLister{Lister: rbaclisters.NewRoleBindingLister(getIndexer("RoleBinding"))},
		&rbac.ClusterRoleGetter{Lister: rbaclisters.NewClusterRoleLister(getIndexer("ClusterRole"))},
		&rbac.ClusterRoleBindingLister{Lister: rbaclisters.NewClusterRoleBindingLister(getIndexer("ClusterRoleBinding"))},
	)
	combined, _ := union.New( // fails only for an invalid or repeated name
		union.NamedAuthorizer{AuthorizerName: "privileged", Authorizer: authorizerfactory.NewPrivilegedGroups(user.SystemPrivilegedGroup)},
		union.NamedAuthorizer{AuthorizerName: "rbac", Authorizer: roles},
	)
	return combined
}

func convertRBACObjects[T any](typed []T) []*manifest.Object {
	objects := make([]*manifest.Object, len(typed))
	for i := range typed {
		content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&typed[i]) // cannot fail for a built-in type
		objects[i] = manifest.New(content)
		objects[i].SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(reflect.TypeFor[T]().Name()))
	}
	return objects
}
