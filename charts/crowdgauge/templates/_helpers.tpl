{{/* The prefix of every object name. The limit on StatefulSet names leaves it 32 characters. */}}
{{- define "crowdgauge.fullname" -}}
{{- $name := .Release.Name | replace "." "-" }}
{{- if not (contains "crowdgauge" $name) }}{{ $name = print $name "-crowdgauge" }}{{ end }}
{{- if gt (len $name) 32 }}{{ $name = print (trunc 26 $name) (sha256sum $name | trunc 6) }}{{ end }}
{{- $name }}
{{- end }}

{{- define "crowdgauge.secretName" -}}
{{ .Values.existingSecret | default (include "crowdgauge.fullname" .) }}
{{- end }}

{{/* The next three templates take (list $ COMPONENT). */}}
{{- define "crowdgauge.selectorLabels" -}}
app.kubernetes.io/name: crowdgauge
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "crowdgauge.labels" -}}
{{ include "crowdgauge.selectorLabels" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "crowdgauge.metadata" -}}
name: {{ include "crowdgauge.fullname" (first .) }}-{{ last . }}
labels: {{- include "crowdgauge.labels" . | nindent 2 }}
{{- end }}

{{/* The enabled Triton pools by name, with their defaults filled in, as YAML. */}}
{{- define "crowdgauge.tritonPools" -}}
{{- $pools := dict }}
{{- range $name, $overrides := .Values.triton.pools }}
{{- $pool := mergeOverwrite (deepCopy $.Values.triton.poolDefaults) $overrides }}
{{- $_ := set $pool "image" ($pool.image | default (eq $pool.backend "openvino" | ternary "triton" "tensorrt")) }}
{{- if $pool.enabled }}{{ $_ = set $pools $name $pool }}{{ end }}
{{- end }}
{{- toYaml $pools }}
{{- end }}

{{/* The model name or path for `export` and --model. Takes (list $ MODEL PRECISION). */}}
{{- define "crowdgauge.modelReference" -}}
{{- $model := index . 1 }}
{{- if hasSuffix ".onnx" (lower $model) }}
{{- $_ := required (print $model " needs modelsClaim, the volume claim that contains it") (first .).Values.modelsClaim }}
{{- print "/own-models/" $model }}
{{- else if eq (last .) "fp16" }}
{{- print "/opt/fp16/" $model ".onnx" }}
{{- else }}
{{- $model }}
{{- end }}
{{- end }}

{{/* The startup timeout of a pool's pod. Takes (list $ POOL). */}}
{{- define "crowdgauge.startupTimeoutSeconds" -}}
{{- $minutes := eq (last .).backend "tensorrt" | ternary (last .).buildMinutes 0 }}
{{- add 300 (mul 60 $minutes (len (first .).Values.models)) }}
{{- end }}

{{/* A component's ClusterIP Service. Takes (list $ COMPONENT). The caller appends `ports`. */}}
{{- define "crowdgauge.clusterService" -}}
apiVersion: v1
kind: Service
metadata: {{- include "crowdgauge.metadata" . | nindent 2 }}
spec:
  selector: {{- include "crowdgauge.selectorLabels" . | nindent 4 }}
{{- end }}

{{- define "crowdgauge.serviceAccountName" -}}
{{- with .Values.serviceAccount }}
{{- .name | default (ternary (include "crowdgauge.fullname" $) "" .create) }}
{{- end }}
{{- end }}

{{/* The site's id from siteId or siteFile, or nothing if only the services can determine it. */}}
{{- define "crowdgauge.siteId" -}}
{{- $section := get (fromYaml .Values.siteFile) "site" }}
{{- $id := "" }}
{{- if kindIs "map" $section }}{{ $id = get $section "id" }}{{ end }}
{{- /* Helm's YAML parser reads `no` and `007` as other values, and expands no variable. */}}
{{- if not (and (kindIs "string" $id) (regexMatch "^[^${}]*$" (toString $id))) }}{{ $id = "" }}{{ end }}
{{- if and $id .Values.siteId (ne $id .Values.siteId) }}
{{- fail (printf "siteId is %q, but siteFile has the id %q" .Values.siteId $id) }}
{{- end }}
{{- .Values.siteId | default $id }}
{{- end }}

{{/* The public REST paths, with their Ingress path types. /metrics and /readyz need no key. */}}
{{- define "crowdgauge.restPaths" -}}
/: Exact
/v1: Prefix
/docs: Prefix
/static-offline-docs: Prefix
/openapi.json: ImplementationSpecific
/console: Prefix
{{- end }}
