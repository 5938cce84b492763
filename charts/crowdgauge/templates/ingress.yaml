{{- $restPaths := include "crowdgauge.restPaths" . | fromYaml }}
{{- range $protocol, $paths := dict "rest" $restPaths "grpc" (dict "/" "Prefix") }}
{{- $ingress := get $.Values.ingress $protocol }}
{{- if $ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "crowdgauge.metadata" (list $ $protocol) | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $.Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $ingress.host }}]
      {{- with $ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          {{- range $path, $type := $paths }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend:
              service: {name: {{ include "crowdgauge.fullname" $ }}-{{ $protocol }}, port: {name: {{ $protocol }}}}
          {{- end }}
{{- end }}
{{- end }}
