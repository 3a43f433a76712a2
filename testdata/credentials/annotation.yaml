apiVersion: tenantgate.dev/v1alpha1
kind: AdmissionTable
inventory: [namespaces.yaml]
base:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec:
    selector: {matchLabels: {app: web-1}}
    template:
      metadata:
        labels: {app: web-1}
        annotations: &annotation {appconfigmgr.cft.dev/application: shop}
      spec:
        containers: &containers [{name: web, image: web}]
cases:
  - name: a template with the annotation alone is denied
    expect:
      allowed: false
      violations:
        - kind: K8sAppCredentials
          message: Add the label with the value "shop"
          details: {field: 'spec.template.metadata.labels["appconfigmgr.cft.dev/application"]'}

  - name: a template with the label passes, even before its app exists
    patch: {spec: {template: {metadata: {labels: *annotation}}}}
    expect: {mutated: false, violations: []}

  - name: a pod with the annotation alone is denied
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, namespace: shop, annotations: *annotation}
      spec: {containers: *containers}
    expect:
      allowed: false
      violations: [{kind: K8sAppCredentials, details: {field: 'metadata.labels["appconfigmgr.cft.dev/application"]'}}]

  - name: a CronJob with the annotation alone is denied
    object:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: report, namespace: shop}
      spec:
        schedule: "@daily"
        jobTemplate:
          spec:
            template:
              metadata: {annotations: *annotation}
              spec: {restartPolicy: Never, containers: *containers}
    expect:
      allowed: false
      violations: [{kind: K8sAppCredentials, message: spec.jobTemplate.spec.template.metadata.labels}]

  - name: an older workload can be scaled
    operation: UPDATE
    patch: {spec: {replicas: 0}}
    expect: {violations: []}

  - name: an older workload cannot roll out pods that would be denied
    operation: UPDATE
    patch: {spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}}
    expect:
      allowed: false
      violations: [{kind: K8sAppCredentials, message: Add the label}]
