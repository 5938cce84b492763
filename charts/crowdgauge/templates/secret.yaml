{{- if not .Values.existingSecret }}
{{- $name := include "crowdgauge.fullname" . }}
{{- $namespace := .Release.Namespace }}
{{- /* With a cluster, listing returns a SecretList even if it is empty. Without, an empty map. */}}
{{- if not (lookup "v1" "Secret" $namespace "") }}
{{- fail "existingSecret is required with helm template, Argo CD or a client-side dry run: they cannot read the cluster, so every render would replace the encryption key and the passwords. See \"Secrets and servers\" in docs/deploy.md." }}
{{- end }}
{{- $stored := (lookup "v1" "Secret" $namespace $name).data | default dict }}
{{- $hasData := lookup "apps/v1" "Deployment" $namespace (print $name "-aggregator") }}
{{- $keysBoundToData := list "secret-key" }}
{{- if and (not .Values.postgresql.urlSecret) (lookup "v1" "PersistentVolumeClaim" $namespace (print "data-" $name "-postgresql-0")) }}
{{- $hasData = true }}
{{- $keysBoundToData = append $keysBoundToData "postgresql-password" }}
{{- end }}
{{- range $keysBoundToData }}
{{- if and $hasData (not (get $stored .)) }}
{{- fail (printf "this release already has a database, but Secret %s/%s has no %s, and a new one would not match the stored data. Restore that Secret, or set existingSecret to the Secret that the release used." $namespace $name .) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "crowdgauge.labels" (list . "keys") | nindent 4 }}
  annotations:
    # The database's claim outlives the release, and is unusable without these keys.
    helm.sh/resource-policy: keep
data:
  {{- range list "api-key" "secret-key" "redis-password" "postgresql-password" }}
  {{ . }}: {{ get $stored . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
