{{- /* One ingress rule. Takes (list PORT PEERS). Empty PEERS allows all sources. */}}
{{- define "crowdgauge.ingressRule" -}}
- {ports: [{port: {{ first . }}}]{{ with last . }}, from: {{ toJson . }}{{ end }}}
{{- end }}

{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $pods := dict }}
{{- range list "ingest" "aggregator" "triton" "test" "migrate" "backup" }}
{{- $_ := set $pods . (dict "podSelector" (dict "matchLabels" (include "crowdgauge.selectorLabels" (list $ .) | fromYaml))) }}
{{- end }}
{{- $services := list $pods.ingest $pods.aggregator }}
{{- $rules := dict
  "ingest" (list (list 9090 .metricsFrom))
  "aggregator" (list (list 8080 .apiFrom) (list 50051 .apiFrom) (list 8080 (append .metricsFrom $pods.test)) (list 4318 (list $pods.triton)))
  "triton" (list (list 8001 (list $pods.aggregator)) (list 8002 .metricsFrom))
  "redis" (list (list 6379 $services))
  "postgresql" (list (list 5432 (concat $services (list $pods.migrate $pods.backup))))
}}
{{- if not (include "crowdgauge.tritonPools" $ | fromYaml) }}{{ $_ := unset $rules "triton" }}{{ end }}
{{- range list "redis" "postgresql" }}
{{- if (get $.Values .).urlSecret }}{{ $_ := unset $rules . }}{{ end }}
{{- end }}
{{- range $component, $ingressRules := $rules }}
{{- /* Cameras, webhooks and collectors may have any address. Other components need no egress. */}}
{{- $needsEgress := or (has $component (list "ingest" "aggregator")) (and (eq $component "triton") $.Values.tracing.endpoint) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "crowdgauge.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "crowdgauge.selectorLabels" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- range $ingressRules }}
    {{- include "crowdgauge.ingressRule" . | nindent 4 }}
    {{- end }}
  {{- if $needsEgress }}
  egress: [{}]
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
