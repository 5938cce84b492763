# An office tower in a data centre: GPUs that decode and detect, managed servers and a Gateway.
#   helm install north-tower charts/crowdgauge -f charts/crowdgauge/examples/north-tower.yaml
siteFile: |
  site: {id: north-tower, timezone: Europe/London}
  cameras:
    - id: lobby
      source: rtsp://viewer:${CAMERA_PASSWORD}@lobby.cameras.example/stream2
      lines:
        - {id: entrance, start: [0.95, 0.88], end: [0.05, 0.88]}
    - id: car-park-door
      source: rtsp://viewer:${CAMERA_PASSWORD}@car-park.cameras.example/stream2
      lines:
        - {id: door, start: [0.5, 1], end: [0.5, 0.3]}
  spaces:
    - id: building
      capacity: 400
      reset_at: 03:00
      doors:
        - {camera: lobby, line: entrance}
        - {camera: car-park-door, line: door}
  alerts:
    - {id: full, kind: capacity, space: building, above: 0.9}
    - {id: camera-down, kind: camera, hold_seconds: 30}
envSecret: north-tower-cameras
existingSecret: north-tower-keys
redis: {urlSecret: north-tower-redis}
postgresql: {urlSecret: north-tower-database}

ingest:
  replicas: 2
  hardwareDecoding: true
  runtimeClassName: nvidia
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
  resources:
    limits: {nvidia.com/gpu: 1}
triton:
  pools:
    cpu: {enabled: false}
    gpu: {enabled: true, replicas: 2, precision: fp16}

podLabels: {team: facilities}
serviceAccount: {create: true}
oidc:
  issuer: https://login.example.com/realms/staff
  clientId: crowdgauge
  adminGroups: [facilities-it]
  operatorGroups: [north-tower-security]
gateway:
  parentRefs: [{name: public, namespace: gateways, sectionName: https}]
  rest: {host: north-tower.example.com}
  grpc: {host: grpc.north-tower.example.com}
networkPolicy:
  apiFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: gateways}}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
tracing: {endpoint: "http://collector.monitoring:4317", protocol: grpc}
monitoring: {serviceMonitor: true, rules: true, dashboard: true}
