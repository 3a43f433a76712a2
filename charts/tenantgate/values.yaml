# The settings file, as `tenantgate install --settings` takes it.
settings: {}

# Let this release's install proceed even if it removes protection or breaks a live workload.
# Pass it with --set for one upgrade. The controller and `helm uninstall` never force.
force: false

image:
  # Where you pushed the image that `make image` builds.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # Overrides the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Replicas of the controller. One is the leader, and the others are on standby.
replicaCount: 1

# The rest of this block is for the controller and for the Jobs that install and uninstall.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# These two need the Prometheus Operator. Their labels are for your Prometheus' selectors.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
