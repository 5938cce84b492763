{{/* Probes and variables for ingest and the aggregator. It ends inside the `env` list. */}}
{{- define "crowdgauge.probesAndEnv" -}}
{{- $name := include "crowdgauge.fullname" . }}
{{- $secret := include "crowdgauge.secretName" . -}}
{{- /* Both serve /healthz while they wait for the database or its migration. */ -}}
startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
{{- include "crowdgauge.databaseEnv" . | nindent 0 }}
- {name: CROWDGAUGE_HOST, value: 0.0.0.0}
{{ include "crowdgauge.secretEnvVar" (list "CROWDGAUGE_SECRET_KEY" $secret "secret-key") }}
{{- with .Values.redis.urlSecret }}
{{ include "crowdgauge.secretEnvVar" (list "CROWDGAUGE_REDIS_URL" . "url") }}
{{- else }}
{{ include "crowdgauge.secretEnvVar" (list "REDIS_PASSWORD" $secret "redis-password") }}
- {name: CROWDGAUGE_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@{{ $name }}-redis:6379"}
{{- end }}
- {name: CROWDGAUGE_WAIT_FOR_MIGRATION, value: "true"}
{{- with include "crowdgauge.siteId" . }}
- {name: CROWDGAUGE_SITE_ID, value: {{ quote . }}}
{{- end }}
{{- with .Values.tracing.protocol }}
- {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ . }}}
{{- end }}
{{- with .Values.tracing.endpoint }}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
{{- end }}
{{- end }}

{{/* envSecret and the database's address. It ends inside the `env` list. */}}
{{- define "crowdgauge.databaseEnv" -}}
{{- $name := include "crowdgauge.fullname" . }}
{{- $secret := include "crowdgauge.secretName" . }}
{{- with .Values.envSecret -}}
envFrom: [{secretRef: {name: {{ quote . }}}}]
{{ end -}}
env:
{{- with .Values.postgresql.urlSecret }}
{{ include "crowdgauge.secretEnvVar" (list "CROWDGAUGE_DATABASE_URL" . "url") }}
{{- else }}
{{ include "crowdgauge.secretEnvVar" (list "PGPASSWORD" $secret "postgresql-password") }}
- name: CROWDGAUGE_DATABASE_URL
  value: postgresql://crowdgauge@{{ $name }}-postgresql:5432/crowdgauge
{{- end }}
{{- end }}

{{- define "crowdgauge.oidcEnv" -}}
{{- range $key, $value := .Values.oidc }}
{{- if $value }}
{{- if kindIs "slice" $value }}
{{- /* CSV, since a group's name may contain a comma. */}}
{{- $fields := list }}
{{- range $value }}{{ $fields = append $fields (print `"` (replace `"` `""` .) `"`) }}{{ end }}
{{- $value = join "," $fields }}
{{- end }}
- {name: CROWDGAUGE_OIDC_{{ snakecase $key | upper }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- end }}
