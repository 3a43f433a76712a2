# The schema of charts/tenantgate/values.yaml, except for settings.
title: tenantgate chart values
type: object
additionalProperties: false
properties:
  force: {type: boolean}
  image:
    type: object
    additionalProperties: false
    properties:
      repository: {type: string}
      tag: {type: string}
      digest: {type: string, pattern: "^(sha256:[0-9a-f]{64})?$"}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
  imagePullSecrets: &objects {type: array, items: {type: object}}
  replicaCount: {type: integer, minimum: 0}
  resources: {type: object}
  nodeSelector: &stringMap {type: object, additionalProperties: {type: string}}
  tolerations: *objects
  affinity: {type: object}
  topologySpreadConstraints: *objects
  priorityClassName: {type: string}
  podLabels: *stringMap
  podAnnotations: *stringMap
  serviceMonitor: &optional
    type: object
    additionalProperties: false
    properties: {enabled: {type: boolean}, labels: *stringMap}
  prometheusRule: *optional
  # A parent chart passes these.
  global: {type: object}
  enabled: {type: boolean}
