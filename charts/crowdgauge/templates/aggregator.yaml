{{- $aggregator := .Values.aggregator }}
{{- $name := include "crowdgauge.fullname" . }}
{{- $componentContext := list . "aggregator" }}
{{- $pools := include "crowdgauge.tritonPools" . | fromYaml }}
{{- $relaysTraces := and $pools .Values.tracing.endpoint }}
{{- $mountsCustomModels := and .Values.modelsClaim (not $pools) }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "crowdgauge.metadata" $componentContext | nindent 2 }}
spec:
  {{- if not $aggregator.autoscaling.enabled }}
  replicas: {{ $aggregator.replicas }}
  {{- end }}
  # The old pods keep serving if a new pod rejects its site file, or the backup fails.
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  # A new pod may have to wait for the bundled database's crash recovery, or for a backup.
  progressDeadlineSeconds: 2400
  selector:
    matchLabels: {{- include "crowdgauge.selectorLabels" $componentContext | nindent 6 }}
  template:
    metadata:
      labels: {{- include "crowdgauge.podLabels" (list . $aggregator (include "crowdgauge.labels" $componentContext)) | nindent 8 }}
      annotations: {{ merge (dict "checksum/site" (sha256sum .Values.siteFile)) $aggregator.podAnnotations | toJson }}
    spec:
      {{- include "crowdgauge.podSpec" (list . $aggregator 10001) | nindent 6 }}
      {{- include "crowdgauge.topologySpreadConstraints" $componentContext | nindent 6 }}
      containers:
        - name: aggregator
          {{- include "crowdgauge.containerSpec" (list . "crowdgauge" $aggregator.resources) | nindent 10 }}
          command: [crowdgauge, aggregator]
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 50051}
            {{- if $relaysTraces }}
            - {name: traces, containerPort: 4318}
            {{- end }}
          # Keep serving until the endpoint's removal has propagated to every proxy.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          # Not /readyz: a Redis, Triton or database outage would remove every replica at once.
          readinessProbe: {httpGet: {path: /startupz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          {{- include "crowdgauge.probesAndEnv" . | nindent 10 }}
          {{- include "crowdgauge.secretEnvVar" (list "CROWDGAUGE_API_KEY" (include "crowdgauge.secretName" .) "api-key") | nindent 10 }}
          - {name: CROWDGAUGE_PORT, value: "8080"}
          - {name: CROWDGAUGE_GRPC_PORT, value: "50051"}
          - name: CROWDGAUGE_MODEL
            value: {{ include "crowdgauge.modelReference" (list . (first .Values.models) "") | quote }}
          {{- if $pools }}
          - {name: CROWDGAUGE_TRITON_URL, value: "{{ $name }}-triton:8001"}
          {{- end }}
          {{- if .Values.siteFile }}
          - {name: CROWDGAUGE_CONFIG, value: /site/site.yaml}
          {{- end }}
          {{- if $relaysTraces }}
          - {name: CROWDGAUGE_TRACE_RELAY_PORT, value: "4318"}
          {{- end }}
          {{- include "crowdgauge.oidcEnv" . | trim | nindent 10 }}
          {{- if .Values.media.claimName }}
          - {name: CROWDGAUGE_MEDIA_DIR, value: /media}
          - {name: CROWDGAUGE_MEDIA_LIMIT_GB, value: {{ quote .Values.media.limitGb }}}
          - {name: CROWDGAUGE_RECORDING_DAYS, value: {{ quote .Values.media.recordingDays }}}
          {{- end }}
          {{- range $aggregator.env }}
          - {{ toJson . }}
          {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.siteFile }}
            - {name: site, mountPath: /site, readOnly: true}
            {{- end }}
            {{- if $mountsCustomModels }}
            - {name: own-models, mountPath: /own-models, readOnly: true}
            {{- end }}
            {{- if .Values.media.claimName }}
            - {name: media, mountPath: /media}
            {{- end }}
            {{- range $aggregator.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if .Values.siteFile }}
        - {name: site, secret: {secretName: {{ $name }}-site}}
        {{- end }}
        {{- if $mountsCustomModels }}
        - name: own-models
          persistentVolumeClaim: {claimName: {{ quote .Values.modelsClaim }}, readOnly: true}
        {{- end }}
        {{- with .Values.media.claimName }}
        - {name: media, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- range $aggregator.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- if $relaysTraces }}
---
apiVersion: v1
kind: Service
metadata: {{- include "crowdgauge.metadata" (list . "traces") | nindent 2 }}
spec:
  selector: {{- include "crowdgauge.selectorLabels" $componentContext | nindent 4 }}
  ports: [{name: traces, port: 4318, targetPort: traces, appProtocol: http}]
{{- end }}
