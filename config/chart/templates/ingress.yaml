{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "moorline.metadata" $ | nindent 2 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ toJson . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - hosts: [{{ toJson .host }}]
      secretName: {{ toJson .tlsSecret }}
  {{- end }}
  rules:
    - host: {{ toJson .host }}
      http:
        paths:
          {{- range .paths }}
          - path: {{ toJson . }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "moorline.name" $ }}
                port: {name: http}
          {{- end }}
{{- end }}
{{- end }}
