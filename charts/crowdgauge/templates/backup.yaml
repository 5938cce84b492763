{{- /* The pod of a database job. Takes (list $ COMPONENT COMMAND). */}}
{{- define "crowdgauge.databaseJobPod" -}}
{{- $root := first . }}
{{- $backup := $root.Values.backup }}
{{- /* The aggregator's variables and volumes may hold the database's CA or client certificate. */}}
{{- $aggregator := $root.Values.aggregator -}}
metadata:
  labels: {{- include "crowdgauge.podLabels" (list $root $backup (include "crowdgauge.labels" (initial .))) | nindent 4 }}
  annotations: {{ toJson $backup.podAnnotations }}
spec:
  {{- include "crowdgauge.podSpec" (list $root $backup 10001) | nindent 2 }}
  restartPolicy: OnFailure
  containers:
    - name: {{ index . 1 }}
      {{- include "crowdgauge.containerSpec" (list $root "crowdgauge" $backup.resources) | nindent 6 }}
      command: {{ toJson (last .) }}
      {{- include "crowdgauge.databaseEnv" $root | nindent 6 }}
      {{- range $aggregator.env }}
      - {{ toJson . }}
      {{- end }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $backup.enabled }}
        - {name: backups, mountPath: /backups}
        {{- end }}
        {{- range $aggregator.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- if $backup.enabled }}
    - name: backups
      persistentVolumeClaim:
        claimName: {{ $backup.existingClaim | default (print (include "crowdgauge.fullname" $root) "-backups") | quote }}
    {{- end }}
    {{- range $aggregator.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{- $backup := .Values.backup }}
{{- $keepOption := print "--keep=" $backup.keep }}
{{- $migrateCommand := concat (list "crowdgauge" "migrate") (ternary (list "--backup-dir=/backups" $keepOption) list $backup.enabled) }}
{{- $migratePod := include "crowdgauge.databaseJobPod" (list . "migrate" $migrateCommand) }}
# Not a hook, so that its claim, Secret and network policy are applied with it.
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job's pod is immutable, so each image or setting gets a Job with another name. */}}
  name: {{ include "crowdgauge.fullname" . }}-migrate-{{ print $migratePod .Release.Revision | sha256sum | trunc 8 }}
  labels: {{- include "crowdgauge.labels" (list . "migrate") | nindent 4 }}
spec:
  # The services wait for this Job, so it retries for hours.
  backoffLimit: 100
  template: {{- $migratePod | nindent 4 }}
{{- if and $backup.enabled $backup.schedule }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "crowdgauge.metadata" (list . "backup") | nindent 2 }}
spec:
  schedule: {{ quote $backup.schedule }}
  timeZone: {{ quote $backup.timeZone }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      template: {{- include "crowdgauge.databaseJobPod" (list . "backup" (list "crowdgauge" "backup" "/backups" $keepOption)) | nindent 8 }}
{{- end }}
{{- if and $backup.enabled (not $backup.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "crowdgauge.metadata" (list . "backups") | nindent 2 }}
  annotations:
    # The backups outlive an uninstall or a rollback.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec: {{- include "crowdgauge.claimSpec" $backup.storage | nindent 2 }}
{{- end }}
