{{- if not .Values.redis.urlSecret }}
{{- $componentContext := list . "redis" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "crowdgauge.metadata" $componentContext | nindent 2 }}
spec:
  # With two pods, producers and consumers could connect to different servers.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "crowdgauge.selectorLabels" $componentContext | nindent 6 }}
  template:
    metadata:
      labels: {{- include "crowdgauge.podLabels" (list . .Values.redis (include "crowdgauge.selectorLabels" $componentContext)) | nindent 8 }}
    spec:
      {{- include "crowdgauge.podSpec" (list . .Values.redis 999) | nindent 6 }}
      containers:
        - name: redis
          {{- include "crowdgauge.containerSpec" (list . "redis" .Values.redis.resources) | nindent 10 }}
          # Persistence is disabled, because Redis holds camera frames.
          command: [redis-server, --save, "", --appendonly, "no", --bind, 0.0.0.0, --port, "6379"]
          args: [--maxmemory, {{ quote .Values.redis.maxMemory }}, --requirepass, $(REDISCLI_AUTH)]
          env:
            {{- include "crowdgauge.secretEnvVar" (list "REDISCLI_AUTH" (include "crowdgauge.secretName" .) "redis-password") | nindent 12 }}
          ports: [{name: redis, containerPort: 6379}]
          livenessProbe: {exec: {command: [redis-cli, -p, "6379", ping]}, timeoutSeconds: 5}
          readinessProbe: {tcpSocket: {port: redis}, periodSeconds: 2}
---
{{ include "crowdgauge.clusterService" $componentContext }}
  ports: [{name: redis, port: 6379, targetPort: redis}]
{{- end }}
