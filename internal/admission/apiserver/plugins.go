package apiserver

import (
	"io"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	"k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/plugin/pkg/admission/certificates/approval"
	"k8s.io/kubernetes/plugin/pkg/admission/certificates/ctbattest"
	"k8s.io/kubernetes/plugin/pkg/admission/certificates/signing"
	"k8s.io/kubernetes/plugin/pkg/admission/certificates/subjectrestriction"
	"k8s.io/kubernetes/plugin/pkg/admission/defaulttolerationseconds"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
	"k8s.io/kubernetes/plugin/pkg/admission/network/defaultingressclass"
	"k8s.io/kubernetes/plugin/pkg/admission/nodedeclaredfeatures"
	"k8s.io/kubernetes/plugin/pkg/admission/nodetaint"
	"k8s.io/kubernetes/plugin/pkg/admission/podresize"
	"k8s.io/kubernetes/plugin/pkg/admission/podtopologylabels"
	"k8s.io/kubernetes/plugin/pkg/admission/priority"
	"k8s.io/kubernetes/plugin/pkg/admission/runtimeclass"
	"k8s.io/kubernetes/plugin/pkg/admission/security/podsecurity"
	"k8s.io/kubernetes/plugin/pkg/admission/serviceaccount"
	"k8s.io/kubernetes/plugin/pkg/admission/storage/persistentvolume/resize"
	"k8s.io/kubernetes/plugin/pkg/admission/storage/storageclass/setdefault"
	"k8s.io/kubernetes/plugin/pkg/admission/storage/storageobjectinuseprotection"

	"github.com/tenantgate/tenantgate/internal/admission"
)

var (
	nodeKind          = corev1.SchemeGroupVersion.WithKind("Node")
	priorityClassKind = schema.GroupVersionKind{Group: "scheduling.k8s.io", Version: "v1", Kind: "PriorityClass"}
	runtimeClassKind  = schema.GroupVersionKind{Group: "node.k8s.io", Version: "v1", Kind: "RuntimeClass"}
	storageClassKind  = schema.GroupVersionKind{Group: "storage.k8s.io", Version: "v1", Kind: "StorageClass"}
)

// PodInputs are the kinds, other than Namespace, that the built-in plugins read to mutate a Pod.
var PodInputs = []schema.GroupVersionKind{
	corev1.SchemeGroupVersion.WithKind("LimitRange"), corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
	priorityClassKind, runtimeClassKind,
}

type plugin struct {
	apiadmission.Interface
	name string
	// isApplicable, when set, is false for a request that the plugin would deny only because an object was not supplied.
	isApplicable func(apiadmission.Attributes) bool
	// beforeAdmit, when set, changes the object for the duration of Admit.
	beforeAdmit func(runtime.Object) (restore func())
}

// newPlugins returns the default admission plugins in execution order, except ResourceQuota and those behind a disabled
// feature gate.
func (s *Server) newPlugins() ([]plugin, error) {
	registry := apiadmission.NewPlugins()
	for _, register := range []func(*apiadmission.Plugins){
		lifecycle.Register, registerSortedLimitRanger, serviceaccount.Register, nodetaint.Register, podsecurity.Register,
		priority.Register, defaulttolerationseconds.Register, setdefault.Register, storageobjectinuseprotection.Register,
		resize.Register, runtimeclass.Register, approval.Register, signing.Register, ctbattest.Register,
		subjectrestriction.Register, defaultingressclass.Register, podtopologylabels.Register,
		nodedeclaredfeatures.Register, podresize.Register,
	} {
		register(registry)
	}
	isOnSuppliedNode := func(a apiadmission.Attributes) bool {
		pod, ok := a.GetObject().(*core.Pod)
		return ok && s.isSupplied(nodeKind, &pod.Spec.NodeName)
	}
	plugins := []plugin{
		{name: lifecycle.PluginName, isApplicable: func(a apiadmission.Attributes) bool { return a.GetOperation() == apiadmission.Create }},
		{name: limitranger.PluginName},
		{name: serviceaccount.PluginName},
		{name: nodetaint.PluginName},
		{name: podsecurity.PluginName},
		{name: priority.PluginName, isApplicable: func(a apiadmission.Attributes) bool {
			pod, ok := a.GetObject().(*core.Pod)
			return ok && s.isSupplied(priorityClassKind, &pod.Spec.PriorityClassName)
		}},
		{name: defaulttolerationseconds.PluginName},
		{name: setdefault.PluginName},
		{name: storageobjectinuseprotection.PluginName},
		{name: resize.PluginName, isApplicable: func(a apiadmission.Attributes) bool {
			claim, ok := a.GetObject().(*core.PersistentVolumeClaim)
			return ok && claim.Status.Phase != "" && s.isSupplied(storageClassKind, claim.Spec.StorageClassName)
		}},
		{name: runtimeclass.PluginName, beforeAdmit: s.isolateSelectorConflict, isApplicable: func(a apiadmission.Attributes) bool {
			pod, ok := a.GetObject().(*core.Pod)
			return ok && s.isSupplied(runtimeClassKind, pod.Spec.RuntimeClassName)
		}},
		{name: approval.PluginName},
		{name: signing.PluginName},
		{name: ctbattest.PluginName},
		{name: subjectrestriction.PluginName},
		{name: defaultingressclass.PluginName},
		{name: podtopologylabels.PluginName},
		{name: nodedeclaredfeatures.PluginName, isApplicable: isOnSuppliedNode},
		{name: podresize.PluginName, isApplicable: isOnSuppliedNode},
	}
	// The client is never called, because the indexers serve every lookup.
	pluginInitializer := initializer.New(&kubernetes.Clientset{}, nil, informerFactory{server: s},
		authorizer.AuthorizerFunc(s.authorizeOutsideNamespaces), feature.DefaultFeatureGate,
		compatibility.DefaultBuildEffectiveVersion(), nil, nil)
	for i := range plugins {
		initialized, err := registry.InitPlugin(plugins[i].name, nil, pluginInitializer)
		if err != nil {
			return nil, err
		}
		plugins[i].Interface = initialized
	}
	return plugins, nil
}

// isSupplied reports whether name is unset, or the inventory has a cluster-scoped object of that kind and name.
func (s *Server) isSupplied(kind schema.GroupVersionKind, name *string) bool {
	if name == nil || *name == "" {
		return true
	}
	_, found, _ := s.getIndexer(kind).load().GetByKey(*name)
	return found
}

func (p plugin) shouldRun(a apiadmission.Attributes) bool {
	return p.Handles(a.GetOperation()) && (p.isApplicable == nil || p.isApplicable(a))
}

const tokenVolumePrefix = serviceaccount.ServiceAccountVolumeName + "-"

// renameTokenVolume gives the token volume at index, if the ServiceAccount plugin added one, a constant name.
func renameTokenVolume(pod *core.Pod, index int) {
	if len(pod.Spec.Volumes) == index {
		return
	}
	randomName, fixedName := pod.Spec.Volumes[index].Name, admission.GenerateName(tokenVolumePrefix)
	pod.Spec.Volumes[index].Name = fixedName
	for _, containers := range [][]core.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for j, mount := range containers[i].VolumeMounts {
				if mount.Name == randomName {
					containers[i].VolumeMounts[j].Name = fixedName
				}
			}
		}
	}
}

// registerSortedLimitRanger registers LimitRanger with sortedLimitActions.
func registerSortedLimitRanger(plugins *apiadmission.Plugins) {
	plugins.Register(limitranger.PluginName, func(io.Reader) (apiadmission.Interface, error) {
		return limitranger.NewLimitRanger(&sortedLimitActions{})
	})
}

// sortedLimitActions sorts the errors that upstream collects in map order, so that messages are deterministic.
type sortedLimitActions struct {
	limitranger.DefaultLimitRangerActions
}

func (a *sortedLimitActions) ValidateLimit(limits *corev1.LimitRange, resource string, object runtime.Object) error {
	return admission.SortAggregate(a.DefaultLimitRangerActions.ValidateLimit(limits, resource, object))
}

// isolateSelectorConflict makes the RuntimeClass plugin deterministic. The plugin merges the class's nodeSelector into
// the Pod's in map order, and stops at the first conflict. If there is a conflict, the Pod keeps only the
// lexicographically first conflicting key until restore is called.
func (s *Server) isolateSelectorConflict(object runtime.Object) (restore func()) {
	restore = func() {}
	pod, ok := object.(*core.Pod)
	if !ok || pod.Spec.RuntimeClassName == nil {
		return restore
	}
	item, _, _ := s.getIndexer(runtimeClassKind).GetByKey(*pod.Spec.RuntimeClassName)
	class, ok := item.(*nodev1.RuntimeClass)
	if !ok || class.Scheduling == nil {
		return restore
	}
	original := pod.Spec.NodeSelector
	for _, key := range slices.Sorted(maps.Keys(original)) {
		if required, found := class.Scheduling.NodeSelector[key]; found && required != original[key] {
			pod.Spec.NodeSelector = map[string]string{key: original[key]}
			return func() { pod.Spec.NodeSelector = original }
		}
	}
	return restore
}
