{{- /* Metadata with monitoring.labels added. Takes (list $ COMPONENT EXTRA_LABELS). */}}
{{- define "crowdgauge.monitoringMetadata" -}}
{{- $metadata := include "crowdgauge.metadata" (initial .) | fromYaml }}
{{- $_ := merge $metadata.labels (first .).Values.monitoring.labels (last .) }}
{{- toYaml $metadata }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
{{- $siteId := include "crowdgauge.siteId" . | required "monitoring.serviceMonitor needs the site's id, which tells sites apart: set site.id in siteFile, or siteId" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "crowdgauge.monitoringMetadata" (list . "metrics" dict) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: crowdgauge
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  endpoints:
    {{- range list "metrics" "rest" }}
    - port: {{ . }}
      interval: 15s
      # The services label their own metrics. The target label adds Triton's and `up`.
      relabelings: [{action: replace, targetLabel: site, replacement: {{ quote $siteId }}}]
      metricRelabelings: [{action: labeldrop, regex: exported_site}]
    {{- end }}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "crowdgauge.monitoringMetadata" (list . "rules" dict) | nindent 2 }}
spec: {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "crowdgauge.monitoringMetadata" (list . "dashboard" (dict "grafana_dashboard" "1")) | nindent 2 }}
data:
  crowdgauge.json: {{ .Files.Get "files/dashboard.json" | toJson }}
  crowdgauge-fleet.json: {{ .Files.Get "files/fleet-dashboard.json" | toJson }}
{{- end }}
