{{- $resources := dict "requests" (dict "cpu" "50m" "memory" "64Mi") "limits" (dict "memory" "256Mi") }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "crowdgauge.fullname" . }}-test
  labels: {{- include "crowdgauge.podLabels" (list . dict (include "crowdgauge.labels" (list . "test"))) | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "crowdgauge.podSpec" (list . .Values.aggregator 10001) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: count
      {{- include "crowdgauge.containerSpec" (list . "crowdgauge" $resources) | nindent 6 }}
      command: [python, -c, {{ .Files.Get "files/smoke_test.py" | toJson }}]
      env:
        - {name: API_URL, value: "http://{{ include "crowdgauge.fullname" . }}-rest:8080"}
        {{- include "crowdgauge.secretEnvVar" (list "API_KEY" (include "crowdgauge.secretName" .) "api-key") | nindent 8 }}
