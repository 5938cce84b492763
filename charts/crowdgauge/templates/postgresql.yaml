{{- if not .Values.postgresql.urlSecret }}
{{- $postgresql := .Values.postgresql }}
{{- $componentContext := list . "postgresql" }}
{{- /* Each replica opens up to 16 connections, and a rolling upgrade adds one replica per service. */}}
{{- $maxConnections := 50 }}
{{- range list .Values.ingest .Values.aggregator }}
{{- $maxConnections = add $maxConnections (mul 16 (max 8 .replicas .autoscaling.maxReplicas)) }}
{{- end }}
{{- /* Another major version cannot open the data, so fail before the running server is replaced. */}}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace (print (include "crowdgauge.fullname" .) "-postgresql") }}
{{- $deployedImage := (first .spec.template.spec.containers).image }}
{{- $deployedMajor := regexFind "^postgres:[0-9]+" (base $deployedImage) }}
{{- $requestedMajor := regexFind "^postgres:[0-9]+" (base $.Values.images.postgresql) }}
{{- if and $deployedMajor $requestedMajor (ne $deployedMajor $requestedMajor) }}
{{- fail (printf "%s cannot open the data of %s. Set images.postgresql=%s, or move the data as \"Upgrading PostgreSQL\" in docs/deploy.md describes." $requestedMajor $deployedMajor $deployedImage) }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "crowdgauge.metadata" $componentContext | nindent 2 }}
spec:
  serviceName: {{ include "crowdgauge.fullname" . }}-postgresql
  selector:
    matchLabels: {{- include "crowdgauge.selectorLabels" $componentContext | nindent 6 }}
  template:
    metadata:
      # Without the version, so that a crowdgauge upgrade does not restart the database.
      labels: {{- include "crowdgauge.podLabels" (list . $postgresql (include "crowdgauge.selectorLabels" $componentContext)) | nindent 8 }}
    spec:
      {{- include "crowdgauge.podSpec" (list . $postgresql 999) | nindent 6 }}
      containers:
        - name: postgresql
          {{- include "crowdgauge.containerSpec" (list . "postgresql" $postgresql.resources) | nindent 10 }}
          args: [postgres, -h, 0.0.0.0, -p, "5432", -N, "{{ $maxConnections }}", -k, /var/run/postgresql]
          env:
            - {name: POSTGRES_USER, value: crowdgauge}
            {{- include "crowdgauge.secretEnvVar" (list "POSTGRES_PASSWORD" (include "crowdgauge.secretName" .) "postgresql-password") | nindent 12 }}
          ports: [{name: postgresql, containerPort: 5432}]
          {{- $readinessCommand := list "pg_isready" "-h" "127.0.0.1" "-p" "5432" "-U" "crowdgauge" | toJson }}
          # Crash recovery may take long, and killing the pod would restart it.
          startupProbe: {exec: {command: {{ $readinessCommand }}}, periodSeconds: 3, timeoutSeconds: 5, failureThreshold: 600}
          livenessProbe: {exec: {command: {{ $readinessCommand }}}, timeoutSeconds: 5, failureThreshold: 30}
          readinessProbe: {exec: {command: {{ $readinessCommand }}}, timeoutSeconds: 5}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 256Mi}}
  {{- include "crowdgauge.volumeClaimTemplates" (list "data" $postgresql.storage) | nindent 2 }}
---
{{ include "crowdgauge.clusterService" $componentContext }}
  ports: [{name: postgresql, port: 5432, targetPort: postgresql}]
{{- end }}
