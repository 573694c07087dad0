# Install into the namespace moorline-system. The chart has no CRDs: the daemon applies them when it starts.

# --- These are the flags of `moorline install`.

# REGISTRY/NAME:TAG or REGISTRY/NAME@DIGEST. Default: moorline and the version, which the nodes must have already.
image: ""
# A URL or git@host:path. The daemon creates a GitRepository and a Kustomization, both named root.
repo: ""
# Default: the remote's default branch.
branch: ""
# The directory that root applies. Default: the whole repository.
path: ""
# A Secret in moorline-system with the repository's credentials.
secret: ""
# The gate of root: auto, safe, manual or disable. Default: auto.
approve: ""
# Plan everything, and write nothing but moorline's own resources.
observe: false
# Read Flux's resources as moorline's own, and import flux-system.
flux: false
# One leads, and all serve webhooks, the API and the pages.
replicas: 2
# Serve this shard. Such a release uses the service account of the release without a shard.
shard: ""
# A resource that names no service account acts as this one, of its own namespace.
defaultServiceAccount: ""
# The daemon's settings, as in config/settings.yaml.
settings: {}

# --- The Pod.

serviceAccount:
  # For workload identity.
  annotations: {}
podLabels: {}
podAnnotations: {}
# Each has a name, and a value or valueFrom. $(NAME) in a value is not expanded.
env: []
# tofu, helm and kustomize share these with the daemon.
resources:
  requests: {cpu: 100m, memory: 512Mi}
  limits: {memory: 4Gi}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Each has the name of a Secret: [{name: registry}].
imagePullSecrets: []

# Keeps a Terraform state that could be saved neither to its backend nor to the cluster, for the next Pod to push.
# It needs `replicas: 1`, and an upgrade stops the old Pod before it starts the new one.
rescueVolume:
  enabled: false
  # Default: the chart makes a claim, which `helm uninstall` keeps.
  existingClaim: ""
  # Default: the cluster's default class.
  storageClassName: ""
  size: 1Gi

# --- The network.

ingress:
  enabled: false
  host: ""
  className: ""
  annotations: {}
  # The Secret with the host's certificate.
  tlsSecret: ""
  # Prefixes. [/hooks] exposes only the webhooks.
  paths: [/]

# For the Prometheus Operator, with a Service for port 9798.
serviceMonitor:
  enabled: false
  # Those by which your Prometheus selects ServiceMonitors.
  labels: {}
  # Default: that of your Prometheus.
  interval: ""

networkPolicy:
  enabled: false
  # The peers that may reach the pages, the API and the webhooks. Default: all.
  httpFrom: []
  # The peers that may read the metrics, which need no credentials. Default: none.
  metricsFrom: []
  # Egress rules, which must allow DNS, the API server, your sources and what your modules reach. Default: no limit.
  egress: []
