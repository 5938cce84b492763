{{- /* gRPC has a separate Service, because some ingress controllers set the protocol per Service. */}}
apiVersion: v1
kind: Service
metadata:
  {{- include "crowdgauge.metadata" (list . "rest") | nindent 2 }}
  annotations: {{ merge dict .Values.service.restAnnotations .Values.service.annotations | toJson }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "crowdgauge.selectorLabels" (list . "aggregator") | nindent 4 }}
  ports: [{name: rest, port: 8080, targetPort: http, appProtocol: http}]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "crowdgauge.metadata" (list . "grpc") | nindent 2 }}
  {{- $defaults := dict "traefik.ingress.kubernetes.io/service.serversscheme" "h2c" }}
  annotations: {{ merge dict .Values.service.grpcAnnotations .Values.service.annotations $defaults | toJson }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "crowdgauge.selectorLabels" (list . "aggregator") | nindent 4 }}
  ports: [{name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}]
