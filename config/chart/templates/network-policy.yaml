{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "moorline.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "moorline.labels" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 9797, protocol: TCP}]
      {{- with .httpFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- with .metricsFrom }}
    - ports: [{port: 9798, protocol: TCP}]
      from: {{ toJson . }}
    {{- end }}
  {{- with .egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
