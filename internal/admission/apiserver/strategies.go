package apiserver

import (
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/install"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresourcedefinition"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	_ "k8s.io/kubernetes/pkg/apis/admissionregistration/install" // each install package registers a group's defaults and conversions
	_ "k8s.io/kubernetes/pkg/apis/apps/install"
	_ "k8s.io/kubernetes/pkg/apis/autoscaling/install"
	_ "k8s.io/kubernetes/pkg/apis/batch/install"
	_ "k8s.io/kubernetes/pkg/apis/certificates/install"
	_ "k8s.io/kubernetes/pkg/apis/coordination/install"
	_ "k8s.io/kubernetes/pkg/apis/core/install"
	_ "k8s.io/kubernetes/pkg/apis/discovery/install"
	_ "k8s.io/kubernetes/pkg/apis/events/install"
	_ "k8s.io/kubernetes/pkg/apis/flowcontrol/install"
	_ "k8s.io/kubernetes/pkg/apis/networking/install"
	_ "k8s.io/kubernetes/pkg/apis/node/install"
	_ "k8s.io/kubernetes/pkg/apis/policy/install"
	_ "k8s.io/kubernetes/pkg/apis/rbac/install"
	_ "k8s.io/kubernetes/pkg/apis/resource/install"
	_ "k8s.io/kubernetes/pkg/apis/scheduling/install"
	_ "k8s.io/kubernetes/pkg/apis/storage/install"
	_ "k8s.io/kubernetes/pkg/apis/storagemigration/install"
	"k8s.io/kubernetes/pkg/capabilities"
	"k8s.io/kubernetes/pkg/registry/admissionregistration/mutatingadmissionpolicy"
	"k8s.io/kubernetes/pkg/registry/admissionregistration/mutatingadmissionpolicybinding"
	"k8s.io/kubernetes/pkg/registry/admissionregistration/mutatingwebhookconfiguration"
	"k8s.io/kubernetes/pkg/registry/admissionregistration/resolver"
	"k8s.io/kubernetes/pkg/registry/admissionregistration/validatingadmissionpolicy"
	"k8s.io/kubernetes/pkg/registry/admissionregistration/validatingadmissionpolicybinding"
	"k8s.io/kubernetes/pkg/registry/admissionregistration/validatingwebhookconfiguration"
	"k8s.io/kubernetes/pkg/registry/apps/controllerrevision"
	"k8s.io/kubernetes/pkg/registry/apps/daemonset"
	"k8s.io/kubernetes/pkg/registry/apps/deployment"
	"k8s.io/kubernetes/pkg/registry/apps/replicaset"
	"k8s.io/kubernetes/pkg/registry/apps/statefulset"
	"k8s.io/kubernetes/pkg/registry/autoscaling/horizontalpodautoscaler"
	"k8s.io/kubernetes/pkg/registry/batch/cronjob"
	"k8s.io/kubernetes/pkg/registry/batch/job"
	"k8s.io/kubernetes/pkg/registry/certificates/certificates"
	"k8s.io/kubernetes/pkg/registry/certificates/clustertrustbundle"
	"k8s.io/kubernetes/pkg/registry/certificates/podcertificaterequest"
	"k8s.io/kubernetes/pkg/registry/coordination/lease"
	"k8s.io/kubernetes/pkg/registry/core/configmap"
	"k8s.io/kubernetes/pkg/registry/core/endpoint"
	"k8s.io/kubernetes/pkg/registry/core/event"
	"k8s.io/kubernetes/pkg/registry/core/limitrange"
	"k8s.io/kubernetes/pkg/registry/core/namespace"
	"k8s.io/kubernetes/pkg/registry/core/node"
	"k8s.io/kubernetes/pkg/registry/core/persistentvolume"
	"k8s.io/kubernetes/pkg/registry/core/persistentvolumeclaim"
	"k8s.io/kubernetes/pkg/registry/core/pod"
	"k8s.io/kubernetes/pkg/registry/core/podtemplate"
	"k8s.io/kubernetes/pkg/registry/core/replicationcontroller"
	"k8s.io/kubernetes/pkg/registry/core/resourcequota"
	"k8s.io/kubernetes/pkg/registry/core/secret"
	"k8s.io/kubernetes/pkg/registry/core/service"
	"k8s.io/kubernetes/pkg/registry/core/serviceaccount"
	"k8s.io/kubernetes/pkg/registry/discovery/endpointslice"
	"k8s.io/kubernetes/pkg/registry/flowcontrol/flowschema"
	"k8s.io/kubernetes/pkg/registry/flowcontrol/prioritylevelconfiguration"
	"k8s.io/kubernetes/pkg/registry/networking/ingress"
	"k8s.io/kubernetes/pkg/registry/networking/ingressclass"
	"k8s.io/kubernetes/pkg/registry/networking/ipaddress"
	"k8s.io/kubernetes/pkg/registry/networking/networkpolicy"
	"k8s.io/kubernetes/pkg/registry/networking/servicecidr"
	"k8s.io/kubernetes/pkg/registry/node/runtimeclass"
	"k8s.io/kubernetes/pkg/registry/policy/poddisruptionbudget"
	"k8s.io/kubernetes/pkg/registry/rbac/clusterrole"
	"k8s.io/kubernetes/pkg/registry/rbac/clusterrolebinding"
	"k8s.io/kubernetes/pkg/registry/rbac/role"
	"k8s.io/kubernetes/pkg/registry/rbac/rolebinding"
	"k8s.io/kubernetes/pkg/registry/resource/deviceclass"
	"k8s.io/kubernetes/pkg/registry/resource/devicetaintrule"
	"k8s.io/kubernetes/pkg/registry/resource/resourceslice"
	"k8s.io/kubernetes/pkg/registry/scheduling/priorityclass"
	"k8s.io/kubernetes/pkg/registry/storage/csidriver"
	"k8s.io/kubernetes/pkg/registry/storage/csinode"
	"k8s.io/kubernetes/pkg/registry/storage/csistoragecapacity"
	"k8s.io/kubernetes/pkg/registry/storage/storageclass"
	"k8s.io/kubernetes/pkg/registry/storage/volumeattachment"
	"k8s.io/kubernetes/pkg/registry/storage/volumeattributesclass"
	"k8s.io/kubernetes/pkg/registry/storagemigration/storagemigration"

	"github.com/tenantgate/tenantgate/internal/kube"
)

// scheme has every built-in kind's versions, defaults and conversions.
var scheme = legacyscheme.Scheme

func init() {
	install.Install(scheme)
	// Nearly every cluster runs with --allow-privileged.
	capabilities.Setup(true, 0)
}

// paramResolver resolves a policy's paramKind for a permission check, which is skipped because the authorizer is nil.
var paramResolver = resolver.ResourceResolverFunc(func(kind schema.GroupVersionKind) (schema.GroupVersionResource, error) {
	return kube.GetResource(kind), nil
})

// strategies prepare and validate each kind.
var strategies = map[string]rest.RESTCreateUpdateStrategy{
	"ConfigMap":                           configmap.Strategy,
	"Endpoints":                           endpoint.Strategy,
	"Event":                               event.Strategy,
	"LimitRange":                          limitrange.Strategy,
	"Namespace":                           namespace.Strategy,
	"Node":                                node.Strategy,
	"PersistentVolume":                    persistentvolume.Strategy,
	"PersistentVolumeClaim":               persistentvolumeclaim.Strategy,
	"Pod":                                 pod.Strategy,
	"PodTemplate":                         podtemplate.Strategy,
	"ReplicationController":               replicationcontroller.Strategy,
	"ResourceQuota":                       resourcequota.Strategy,
	"Secret":                              secret.Strategy,
	"Service":                             service.Strategy,
	"ServiceAccount":                      serviceaccount.Strategy,
	"ControllerRevision.apps":             controllerrevision.Strategy,
	"DaemonSet.apps":                      daemonset.Strategy,
	"Deployment.apps":                     deployment.Strategy,
	"ReplicaSet.apps":                     replicaset.Strategy,
	"StatefulSet.apps":                    statefulset.Strategy,
	"HorizontalPodAutoscaler.autoscaling": horizontalpodautoscaler.Strategy,
	"CronJob.batch":                       cronjob.Strategy,
	"Job.batch":                           job.Strategy,
	"CertificateSigningRequest.certificates.k8s.io":               certificates.Strategy,
	"ClusterTrustBundle.certificates.k8s.io":                      clustertrustbundle.Strategy,
	"PodCertificateRequest.certificates.k8s.io":                   podcertificaterequest.NewStrategy(),
	"Event.events.k8s.io":                                         event.Strategy,
	"DeviceTaintRule.resource.k8s.io":                             devicetaintrule.Strategy,
	"StorageVersionMigration.storagemigration.k8s.io":             storagemigration.Strategy,
	"Lease.coordination.k8s.io":                                   lease.Strategy,
	"EndpointSlice.discovery.k8s.io":                              endpointslice.Strategy,
	"FlowSchema.flowcontrol.apiserver.k8s.io":                     flowschema.Strategy,
	"PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io":     prioritylevelconfiguration.Strategy,
	"Ingress.networking.k8s.io":                                   ingress.Strategy,
	"IngressClass.networking.k8s.io":                              ingressclass.Strategy,
	"IPAddress.networking.k8s.io":                                 ipaddress.Strategy,
	"NetworkPolicy.networking.k8s.io":                             networkpolicy.Strategy,
	"ServiceCIDR.networking.k8s.io":                               servicecidr.Strategy,
	"RuntimeClass.node.k8s.io":                                    runtimeclass.Strategy,
	"PodDisruptionBudget.policy":                                  poddisruptionbudget.Strategy,
	"ClusterRole.rbac.authorization.k8s.io":                       clusterrole.Strategy,
	"ClusterRoleBinding.rbac.authorization.k8s.io":                clusterrolebinding.Strategy,
	"Role.rbac.authorization.k8s.io":                              role.Strategy,
	"RoleBinding.rbac.authorization.k8s.io":                       rolebinding.Strategy,
	"DeviceClass.resource.k8s.io":                                 deviceclass.Strategy,
	"ResourceSlice.resource.k8s.io":                               resourceslice.Strategy,
	"PriorityClass.scheduling.k8s.io":                             priorityclass.Strategy,
	"CSIDriver.storage.k8s.io":                                    csidriver.Strategy,
	"CSINode.storage.k8s.io":                                      csinode.Strategy,
	"CSIStorageCapacity.storage.k8s.io":                           csistoragecapacity.Strategy,
	"StorageClass.storage.k8s.io":                                 storageclass.Strategy,
	"VolumeAttachment.storage.k8s.io":                             volumeattachment.Strategy,
	"VolumeAttributesClass.storage.k8s.io":                        volumeattributesclass.Strategy,
	"MutatingWebhookConfiguration.admissionregistration.k8s.io":   mutatingwebhookconfiguration.Strategy,
	"ValidatingWebhookConfiguration.admissionregistration.k8s.io": validatingwebhookconfiguration.Strategy,

	"CustomResourceDefinition.apiextensions.k8s.io":                 customresourcedefinition.NewStrategy(scheme),
	"MutatingAdmissionPolicy.admissionregistration.k8s.io":          mutatingadmissionpolicy.NewStrategy(nil, paramResolver),
	"MutatingAdmissionPolicyBinding.admissionregistration.k8s.io":   mutatingadmissionpolicybinding.NewStrategy(nil, nil, paramResolver),
	"ValidatingAdmissionPolicy.admissionregistration.k8s.io":        validatingadmissionpolicy.NewStrategy(nil, paramResolver),
	"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io": validatingadmissionpolicybinding.NewStrategy(nil, nil, paramResolver),
}

// subresourceStrategies prepare and validate updates of a subresource.
var subresourceStrategies = map[string]rest.RESTUpdateStrategy{
	"CertificateSigningRequest.certificates.k8s.io/approval": certificates.ApprovalStrategy,

	"Namespace/finalize":      namespace.FinalizeStrategy,
	"Pod/ephemeralcontainers": pod.EphemeralContainersStrategy,
	"Pod/resize":              pod.ResizeStrategy,

	"Namespace/status":                                     namespace.StatusStrategy,
	"Node/status":                                          node.StatusStrategy,
	"PersistentVolume/status":                              persistentvolume.StatusStrategy,
	"PersistentVolumeClaim/status":                         persistentvolumeclaim.StatusStrategy,
	"Pod/status":                                           pod.StatusStrategy,
	"ReplicationController/status":                         replicationcontroller.StatusStrategy,
	"ResourceQuota/status":                                 resourcequota.StatusStrategy,
	"Service/status":                                       service.StatusStrategy,
	"DaemonSet.apps/status":                                daemonset.StatusStrategy,
	"Deployment.apps/status":                               deployment.StatusStrategy,
	"ReplicaSet.apps/status":                               replicaset.StatusStrategy,
	"StatefulSet.apps/status":                              statefulset.StatusStrategy,
	"HorizontalPodAutoscaler.autoscaling/status":           horizontalpodautoscaler.StatusStrategy,
	"CronJob.batch/status":                                 cronjob.StatusStrategy,
	"Job.batch/status":                                     job.StatusStrategy,
	"CertificateSigningRequest.certificates.k8s.io/status": certificates.StatusStrategy,
	"FlowSchema.flowcontrol.apiserver.k8s.io/status":       flowschema.StatusStrategy,
	"PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io/status": prioritylevelconfiguration.StatusStrategy,
	"Ingress.networking.k8s.io/status":                               ingress.StatusStrategy,
	"ServiceCIDR.networking.k8s.io/status":                           servicecidr.StatusStrategy,
	"PodDisruptionBudget.policy/status":                              poddisruptionbudget.StatusStrategy,
	"CSINode.storage.k8s.io/status":                                  csinode.StatusStrategy,
	"DeviceTaintRule.resource.k8s.io/status":                         devicetaintrule.StatusStrategy,
	"StorageVersionMigration.storagemigration.k8s.io/status":         storagemigration.StatusStrategy,
	"VolumeAttachment.storage.k8s.io/status":                         volumeattachment.StatusStrategy,
}
