{{- $components := list "ingest" "aggregator" }}
{{- if include "crowdgauge.tritonPools" . | fromYaml }}{{ $components = append $components "triton" }}{{ end }}
{{- range $components }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "crowdgauge.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "crowdgauge.selectorLabels" (list $ .) | nindent 6 }}
{{- end }}
