{{- range $protocol, $kind := dict "rest" "HTTPRoute" "grpc" "GRPCRoute" }}
{{- with (get $.Values.gateway $protocol).host }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "crowdgauge.metadata" (list $ $protocol) | nindent 2 }}
  annotations: {{ toJson (get $.Values.gateway $protocol).annotations }}
spec:
  {{- if not $.Values.gateway.parentRefs }}
  {{- fail (printf "gateway.%s.host needs gateway.parentRefs, the Gateway's HTTPS listener" $protocol) }}
  {{- end }}
  parentRefs: {{ toJson $.Values.gateway.parentRefs }}
  hostnames: [{{ quote . }}]
  rules:
    - backendRefs:
        - name: {{ include "crowdgauge.fullname" $ }}-{{ $protocol }}
          port: {{ eq $protocol "rest" | ternary 8080 50051 }}
      {{- if eq $protocol "rest" }}
      # A proxy's default timeout would end every stream.
      timeouts: {request: 0s}
      matches:
        {{- range $path, $type := include "crowdgauge.restPaths" $ | fromYaml }}
        - path: {type: {{ eq $type "Prefix" | ternary "PathPrefix" "Exact" }}, value: {{ $path }}}
        {{- end }}
      {{- end }}
{{- end }}
{{- end }}
