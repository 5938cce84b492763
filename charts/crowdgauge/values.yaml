# One release counts one site. These defaults need only CPUs and a default storage class.

# The site file, as text: --set-file siteFile=site.yaml. Empty keeps the stored configuration.
siteFile: ""
# The site's id for monitoring, if siteFile does not give it as plain text.
siteId: ""

# A Secret whose keys become variables of ingest and the aggregator: the site file's ${PASSWORDS},
# CROWDGAUGE_MQTT_URL, OTEL_EXPORTER_OTLP_HEADERS.
envSecret: ""

# A Secret to use in place of the generated one, required with `helm template` and Argo CD. It holds
# api-key and secret-key and, for bundled servers, postgresql-password and redis-password. The last
# must be letters and digits.
existingSecret: ""

# The detectors to serve: shipped names, or .onnx files on modelsClaim. The first is the default.
models: [gs-yolov5-crowd]
modelsClaim: ""

# Encrypted video for validation recordings. Without a claim, no frame is stored. Every aggregator
# mounts it, so it must be ReadWriteMany unless they all run on one node.
media:
  claimName: ""
  limitGb: 10
  recordingDays: 7

# If set, every image is pulled from this registry by its base name: REGISTRY/redis:8.12.
imageRegistry: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []
images:
  crowdgauge: crowdgauge:0.1.0
  triton: crowdgauge-triton:0.1.0
  tensorrt: nvcr.io/nvidia/tritonserver:26.12-py3
  jetson: nvcr.io/nvidia/tritonserver:26.12-py3
  redis: docker.io/library/redis:8.12
  postgresql: docker.io/library/postgres:18

# For every pod. ingest, aggregator, a Triton pool, redis, postgresql and backup can each replace
# the first two, and add podLabels.
affinity: {}
priorityClassName: ""
podLabels: {}
# With create, an empty name is the release's. No pod mounts the account's token.
serviceAccount: {create: false, name: "", annotations: {}}

ingest:
  replicas: 1
  # Decode on an NVIDIA GPU. It also needs the runtime class and a GPU among the resources.
  hardwareDecoding: false
  runtimeClassName: ""
  resources:
    requests: {cpu: 500m, memory: 384Mi}
    limits: {memory: 2Gi}
  autoscaling: {enabled: false, minReplicas: 1, maxReplicas: 4, cpuPercent: 70}
  # Extra environment variables, volumes and scheduling constraints, in Kubernetes's own format.
  env: []
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}

aggregator:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 6, cpuPercent: 70}
  env: []
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}

triton:
  # Each pool is one node type, and all pools share one Service. With no pool enabled, the
  # aggregator runs inference in process. A pool inherits unset values from poolDefaults.
  pools:
    cpu:
      enabled: true
      backend: openvino
      resources:
        requests: {cpu: "1", memory: 512Mi}
        limits: {memory: 4Gi}
    gpu:
      enabled: false
      runtimeClassName: nvidia
      nodeSelector: {kubernetes.io/arch: amd64}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      resources:
        limits: {nvidia.com/gpu: 1}
    jetson:
      enabled: false
      image: jetson
      # The runtime class exposes the GPU. The video and render groups grant access to it.
      runtimeClassName: nvidia
      supplementalGroups: [44, 104]
      nodeSelector: {kubernetes.io/arch: arm64}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      resources:
        limits: {memory: 6Gi}
  poolDefaults:
    enabled: true
    replicas: 1
    backend: tensorrt
    # A key of `images`. Empty is `tensorrt`, or `triton` for the openvino backend.
    image: ""
    # For the shipped models on TensorRT: int8 or fp16. Custom models keep their own precision.
    precision: int8
    # An engine's maximum input size in pixels. No camera's max_side may exceed it.
    maxSide: 1280
    # The engine build timeout per model.
    buildMinutes: 20
    # Each replica gets a claim for its engines, unless they all share an existing one.
    cache: {size: 1Gi, storageClassName: "", existingClaim: ""}
    runtimeClassName: ""
    supplementalGroups: []
    nodeSelector: {}
    tolerations: []
    podAnnotations: {}
    resources:
      requests: {cpu: "1", memory: 2Gi}
      limits: {memory: 8Gi}

redis:
  # For an external server: a Secret with its URL under `url`. Empty runs the bundled one.
  urlSecret: ""
  # Above this, Redis rejects frames. Keep it below the memory limit.
  maxMemory: 768mb
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []

postgresql:
  # As for Redis.
  urlSecret: ""
  storage: {size: 10Gi, storageClassName: ""}
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []

# Backups on a schedule, and before each migration. They lack the encryption key.
backup:
  enabled: true
  # Cron syntax. Empty leaves only the backups before migrations.
  schedule: 17 2 * * *
  timeZone: Etc/UTC
  # How many backups of each kind are kept.
  keep: 7
  storage: {size: 20Gi, storageClassName: ""}
  # In place of a new claim. Prefer storage that is not on the database's node.
  existingClaim: ""
  # These also apply to the migration Job.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}

# Single sign-on, as in docs/single-sign-on.md. An empty issuer disables it.
oidc:
  issuer: ""
  clientId: ""
  audience: ""
  adminGroups: []
  operatorGroups: []
  viewerGroups: []
  groupsClaim: ""
  scope: ""

# The REST and gRPC Services.
service:
  type: ClusterIP
  annotations: {}
  restAnnotations: {}
  grpcAnnotations: {}

# Gateway API routes. Setting a host enables that route. The two hosts must differ.
gateway:
  # HTTPS listeners, such as [{name: public, namespace: gateways, sectionName: https}].
  parentRefs: []
  rest: {host: "", annotations: {}}
  grpc: {host: "", annotations: {}}

# Setting a host enables that Ingress, with TLS. tlsSecret defaults to the controller's certificate.
ingress:
  className: ""
  rest:
    host: ""
    tlsSecret: ""
    annotations:
      nginx.ingress.kubernetes.io/proxy-body-size: 26m
      nginx.ingress.kubernetes.io/proxy-buffering: "off"
  grpc:
    host: ""
    tlsSecret: ""
    annotations:
      nginx.ingress.kubernetes.io/backend-protocol: GRPC
      nginx.ingress.kubernetes.io/proxy-body-size: "0"
      nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"

networkPolicy:
  enabled: true
  # The NetworkPolicy peers that may call the API. Empty allows all.
  apiFrom: []
  # The peers that may scrape metrics. The aggregator serves its metrics on the API's port.
  metricsFrom: [{namespaceSelector: {}}]

tracing:
  # An OTLP receiver, such as http://collector.monitoring:4318. Empty disables tracing.
  endpoint: ""
  # grpc or http/protobuf, which is the default.
  protocol: ""

monitoring:
  # These two need the Prometheus Operator. One release's rules cover every site.
  serviceMonitor: false
  rules: false
  # A ConfigMap with the site and fleet dashboards, for Grafana's sidecar.
  dashboard: false
  # Labels for all three objects, for a Prometheus that selects by label.
  labels: {}
