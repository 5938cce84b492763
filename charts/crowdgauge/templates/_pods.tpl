{{/* Common pod spec at the `restricted` Pod Security level. Takes (list $ SETTINGS USER_ID). */}}
{{- define "crowdgauge.podSpec" -}}
{{- $settings := index . 1 -}}
automountServiceAccountToken: false
{{- /* A Service named crowdgauge would otherwise set CROWDGAUGE_PORT to tcp://... */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
  {{- with $settings.supplementalGroups }}
  supplementalGroups: {{ toJson . }}
  {{- end }}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with include "crowdgauge.serviceAccountName" (first .) }}
serviceAccountName: {{ quote . }}
{{- end }}
{{- range $key := list "runtimeClassName" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $settings $key | default (get (first $).Values $key) }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The chart's labels, which take precedence, and podLabels. Takes (list $ SETTINGS LABELS_YAML). */}}
{{- define "crowdgauge.podLabels" -}}
{{- merge (fromYaml (last .)) ((index . 1).podLabels | default dict) (first .).Values.podLabels | toYaml }}
{{- end }}

{{/* Common container fields. Takes (list $ IMAGE_KEY RESOURCES). */}}
{{- define "crowdgauge.containerSpec" -}}
{{- $values := (first .).Values }}
{{- $image := get $values.images (index . 1) | required (print "images has no key " (index . 1)) }}
{{- with $values.imageRegistry }}{{ $image = print (trimSuffix "/" .) "/" (base $image) }}{{ end -}}
image: {{ quote $image }}
imagePullPolicy: {{ $values.imagePullPolicy }}
resources: {{ toJson (last .) }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Spreads a component's pods across nodes. Takes (list $ COMPONENT). */}}
{{- define "crowdgauge.topologySpreadConstraints" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "crowdgauge.selectorLabels" . | nindent 8 }}
{{- end }}

{{/* An environment variable from a Secret. Takes (list NAME SECRET KEY). */}}
{{- define "crowdgauge.secretEnvVar" -}}
- name: {{ first . }}
  valueFrom: {secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ last . }}}}
{{- end }}

{{/* A volume claim per StatefulSet replica. Takes (list NAME SETTINGS). */}}
{{- define "crowdgauge.volumeClaimTemplates" -}}
volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: {{ first . }}}
    spec: {{- include "crowdgauge.claimSpec" (last .) | nindent 6 }}
{{- end }}

{{/* Takes a value with `size` and `storageClassName`. */}}
{{- define "crowdgauge.claimSpec" -}}
accessModes: [ReadWriteOnce]
resources: {requests: {storage: {{ .size }}}}
{{- with .storageClassName }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}
