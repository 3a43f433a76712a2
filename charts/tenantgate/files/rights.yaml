# The permissions of the account tenantgate-keeper, in the whole cluster and by namespace.
# docs/threat-model.md describes their impact. A server-side apply asks for create by name; any other create has no name.
always:
  cluster:
    # The library. Its names follow the pools, and a rollback must delete those of a later version.
    - {apiGroups: [templates.gatekeeper.sh], resources: [constrainttemplates], verbs: &keep [list, watch, create, patch, update, delete]}
    - {apiGroups: [constraints.gatekeeper.sh], resources: ["*"], verbs: *keep}
    - {apiGroups: [mutations.gatekeeper.sh], resources: [assign, assignmetadata, modifyset], verbs: *keep}
    - {apiGroups: [syncset.gatekeeper.sh], resources: [syncsets], verbs: *keep}
    - apiGroups: [admissionregistration.k8s.io]
      resources: [validatingadmissionpolicies, validatingadmissionpolicybindings, mutatingadmissionpolicies, mutatingadmissionpolicybindings]
      verbs: *keep
    - apiGroups: [apiextensions.k8s.io]
      resources: [customresourcedefinitions]
      resourceNames: [appenvconfigtemplatev2s.appconfigmgr.cft.dev]
      verbs: &write [create, patch, delete]
    - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [tenantgate-settings, tenantgate-namespace-labeler], verbs: *write}
    # Kubernetes lets it write a role only if it holds that role's permissions, and a policy only if it may read its parameters.
    - {apiGroups: [tenantgate.dev], resources: [namespacelabels], verbs: [update]}
    - {apiGroups: [appconfigmgr.cft.dev], resources: ["*"], verbs: [get, list, watch]}
    # Removing outdated placement from a DaemonSet.
    - {apiGroups: [apps], resources: [daemonsets], verbs: [get, patch]}
    # Dry runs, which show that a policy is enforced and that Gatekeeper injects placement.
    - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [create]}
    - {apiGroups: [""], resources: [pods], verbs: [create]}
    # The inputs of a plan.
    - {apiGroups: [""], resources: [namespaces, nodes], verbs: &watch [list, watch]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [vault], verbs: *watch}
    - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: *watch}
    - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: *watch}
    - {apiGroups: [externaldata.gatekeeper.sh], resources: [providers], verbs: *watch}
    - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: *watch}
    - {apiGroups: [clusters.verrazzano.io], resources: [verrazzanoprojects], verbs: *watch}
    # The inputs of the preflight checks and of status.
    - {apiGroups: [""], resources: [limitranges, pods, replicationcontrollers, serviceaccounts, services], verbs: [list]}
    - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list]}
    - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list]}
    - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
    - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list]}
    - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
    - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [list]}
    - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], verbs: [list]}
    - {apiGroups: [config.gatekeeper.sh], resources: [configs], verbs: [list]}
    - {apiGroups: [mutations.gatekeeper.sh], resources: [assignimage], verbs: [list]}
    - {apiGroups: [status.gatekeeper.sh], resources: [constraintpodstatuses, mutatorpodstatuses], verbs: [list]}
    # The known custom workloads. Those of settings.placement.workloads are added by their group.
    - {apiGroups: [actions.github.com], resources: [autoscalingrunnersets], verbs: [list]}
    - {apiGroups: [actions.summerwind.dev], resources: [runnerdeployments, runnersets], verbs: [list]}
    - {apiGroups: [argoproj.io], resources: [cronworkflows, rollouts, workflowtemplates], verbs: [list]}
    - {apiGroups: [keda.sh], resources: [scaledjobs], verbs: [list]}
    - {apiGroups: [serving.knative.dev], resources: [configurations, services], verbs: [list]}
    - {apiGroups: [sparkoperator.k8s.io], resources: [scheduledsparkapplications], verbs: [list]}
    # Removing the servers, which a release does after it has lost the permissions to add them.
    - apiGroups: [rbac.authorization.k8s.io]
      resources: &roles [clusterroles, clusterrolebindings, roles, rolebindings]
      resourceNames: &servers [tenantgate-pools, tenantgate-credentials, tenantgate-mesh]
      verbs: [delete]
    - {apiGroups: [externaldata.gatekeeper.sh], resources: [providers], resourceNames: *servers, verbs: [delete]}
  tenantgate-system:
    - {apiGroups: ["", apps, policy], resources: &workloads [serviceaccounts, secrets, services, deployments, poddisruptionbudgets], resourceNames: *servers, verbs: [delete]}
    # A plan lists the contents of this namespace before it deletes the namespace.
    - {apiGroups: ["*"], resources: ["*"], verbs: *watch}
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
    - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tenantgate-keeper], verbs: [get, update]}
    - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
  kube-system:
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
    - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tenantgate-install], verbs: [get, update, delete]}

# Only while settings.serve.image is set: running the lookup provider and the controllers, and granting their permissions.
withServers:
  cluster:
    - {apiGroups: [rbac.authorization.k8s.io], resources: *roles, resourceNames: *servers, verbs: [create, patch]}
    - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, roles], resourceNames: *servers, verbs: [bind, escalate]}
    - {apiGroups: [""], resources: [namespaces], resourceNames: [tenantgate-system], verbs: [patch]}
  tenantgate-system:
    - {apiGroups: ["", apps, policy], resources: *workloads, resourceNames: *servers, verbs: [create, patch]}
