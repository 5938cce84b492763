# A station on one Jetson with no internet: a private registry, and a custom model.
#   helm install harbour-station charts/crowdgauge -f charts/crowdgauge/examples/harbour-station.yaml
siteFile: |
  site: {id: harbour-station, timezone: Australia/Sydney}
  cameras:
    - id: platform
      source: rtsp://viewer:${CAMERA_PASSWORD}@platform.cameras.example/stream1
      model: /own-models/platform.onnx
      zones:
        - {id: edge, polygon: [[0.1, 0.5], [0.9, 0.5], [1, 0.9], [0, 0.9]], area_m2: 60}
    - id: gates
      source: rtsp://viewer:${CAMERA_PASSWORD}@gates.cameras.example/stream1
      lines:
        - {id: barrier, start: [1, 0.7], end: [0, 0.7]}
  alerts:
    - {id: crush, kind: density, camera: platform, zone: edge, above: 3, severity: critical}
envSecret: harbour-station-cameras
imageRegistry: registry.harbour.example:5000/crowdgauge
imagePullSecrets: [{name: harbour-registry}]
models: [gs-yolov5-crowd, platform.onnx]
modelsClaim: harbour-station-models

aggregator:
  replicas: 1
triton:
  pools:
    cpu: {enabled: false}
    jetson: {enabled: true}
service: {type: NodePort}
