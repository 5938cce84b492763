{{- $ingest := .Values.ingest }}
{{- $componentContext := list . "ingest" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "crowdgauge.metadata" $componentContext | nindent 2 }}
spec:
  {{- if not $ingest.autoscaling.enabled }}
  replicas: {{ $ingest.replicas }}
  {{- end }}
  {{- if $ingest.hardwareDecoding }}
  # A new pod may have to wait for the old one's GPU.
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  {{- end }}
  selector:
    matchLabels: {{- include "crowdgauge.selectorLabels" $componentContext | nindent 6 }}
  template:
    metadata:
      labels: {{- include "crowdgauge.podLabels" (list . $ingest (include "crowdgauge.labels" $componentContext)) | nindent 8 }}
      annotations: {{ toJson $ingest.podAnnotations }}
    spec:
      {{- include "crowdgauge.podSpec" (list . $ingest 10001) | nindent 6 }}
      {{- include "crowdgauge.topologySpreadConstraints" $componentContext | nindent 6 }}
      containers:
        - name: ingest
          {{- include "crowdgauge.containerSpec" (list . "crowdgauge" $ingest.resources) | nindent 10 }}
          command: [crowdgauge, ingest]
          ports: [{name: http, containerPort: 9090}]
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          {{- include "crowdgauge.probesAndEnv" . | nindent 10 }}
          - {name: CROWDGAUGE_METRICS_PORT, value: "9090"}
          {{- if $ingest.hardwareDecoding }}
          - {name: CROWDGAUGE_HARDWARE_DECODING, value: "true"}
          - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,video"}
          {{- end }}
          {{- range $ingest.env }}
          - {{ toJson . }}
          {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- range $ingest.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- range $ingest.volumes }}
        - {{ toJson . }}
        {{- end }}
---
{{ include "crowdgauge.clusterService" $componentContext }}
  ports: [{name: metrics, port: 9090, targetPort: http}]
