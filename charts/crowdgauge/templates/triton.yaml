{{- $name := include "crowdgauge.fullname" . }}
{{- $componentContext := list . "triton" }}
{{- $pools := include "crowdgauge.tritonPools" . | fromYaml }}
{{- range $poolName, $pool := $pools }}
{{- $buildsEngines := eq $pool.backend "tensorrt" }}
---
# A StatefulSet gives each replica its own cache, and needs no spare GPU for an upgrade.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-triton-{{ $poolName }}
  labels: {{- include "crowdgauge.labels" $componentContext | nindent 4 }}
spec:
  replicas: {{ $pool.replicas }}
  serviceName: {{ $name }}-triton
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "crowdgauge.selectorLabels" $componentContext | nindent 6 }}
      pool: {{ quote $poolName }}
  template:
    metadata:
      {{- $labels := printf "%s\npool: %q" (include "crowdgauge.labels" $componentContext) $poolName }}
      labels: {{- include "crowdgauge.podLabels" (list $ $pool $labels) | nindent 8 }}
      annotations: {{ toJson $pool.podAnnotations }}
    spec:
      {{- include "crowdgauge.podSpec" (list $ $pool 10001) | nindent 6 }}
      {{- include "crowdgauge.topologySpreadConstraints" $componentContext | nindent 6 }}
      initContainers:
        - name: export
          {{- $resources := dict "requests" (dict "cpu" "250m" "memory" "256Mi") "limits" (dict "memory" "2Gi") }}
          {{- include "crowdgauge.containerSpec" (list $ "crowdgauge" $resources) | nindent 10 }}
          command: [crowdgauge, export, --triton=/models, --backend={{ $pool.backend }}]
          args:
            {{- range $.Values.models }}
            - {{ include "crowdgauge.modelReference" (list $ . (ternary $pool.precision "" $buildsEngines)) | quote }}
            {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: models, mountPath: /models}
            {{- if $.Values.modelsClaim }}
            - {name: own-models, mountPath: /own-models, readOnly: true}
            {{- end }}
      containers:
        - name: triton
          {{- include "crowdgauge.containerSpec" (list $ $pool.image $pool.resources) | nindent 10 }}
          command:
            {{- if $buildsEngines }}
            - python3
            - /models/build_engines.py
            - --cache=/cache
            - --max-side={{ $pool.maxSide }}
            - --
            {{- end }}
            - tritonserver
            - --model-repository=/models
            - --disable-auto-complete-config
            - --http-address=0.0.0.0
            - --http-port=8000
            - --grpc-address=0.0.0.0
            - --grpc-port=8001
            - --metrics-address=0.0.0.0
            - --metrics-port=8002
            - --exit-timeout-secs=5
            # An aggregator holds one connection. Reconnecting rebalances connections across new pods.
            - --grpc-max-connection-age=300000
            {{- if $.Values.tracing.endpoint }}
            - --trace-config=mode=opentelemetry
            - --trace-config=level=TIMESTAMPS
            - --trace-config=rate=0
            # Triton speaks only OTLP over HTTP, so an aggregator relays its spans.
            - --trace-config=opentelemetry,url=http://{{ $name }}-traces:4318/v1/traces
            - --trace-config=opentelemetry,resource=service.name=crowdgauge-triton
            {{- end }}
          env: [{name: HOME, value: /tmp}]
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          startupProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 5
            failureThreshold: {{ div (include "crowdgauge.startupTimeoutSeconds" (list $ $pool)) 5 }}
          livenessProbe: {httpGet: {path: /v2/health/live, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /v2/health/ready, port: http}, timeoutSeconds: 5}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: models, mountPath: /models}
            - {name: shm, mountPath: /dev/shm}
            {{- if $buildsEngines }}
            - {name: cache, mountPath: /cache}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: models, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
        {{- with $.Values.modelsClaim }}
        - {name: own-models, persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}}
        {{- end }}
  {{- if and $buildsEngines $pool.cache.existingClaim }}
        - {name: cache, persistentVolumeClaim: {claimName: {{ quote $pool.cache.existingClaim }}}}
  {{- else if $buildsEngines }}
  {{- include "crowdgauge.volumeClaimTemplates" (list "cache" $pool.cache) | nindent 2 }}
  {{- end }}
{{- end }}
{{- if $pools }}
---
{{ include "crowdgauge.clusterService" $componentContext }}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: metrics, port: 8002, targetPort: metrics}
{{- end }}
