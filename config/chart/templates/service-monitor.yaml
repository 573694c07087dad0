{{- with .Values.serviceMonitor }}
{{- if .enabled }}
# Apart from the other Service, which may be exposed for webhooks.
apiVersion: v1
kind: Service
metadata:
  name: {{ regexReplaceAll "-+$" (printf "moorline-metrics-%s" $.Values.shard | trunc 63) "" }}
  namespace: moorline-system
  labels:
    {{- include "moorline.labels" $ | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    {{- include "moorline.labels" $ | nindent 4 }}
  ports:
    - {name: metrics, port: 9798, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "moorline.name" $ }}
  namespace: moorline-system
  labels: {{ merge (include "moorline.labels" $ | fromYaml) .labels | toJson }}
spec:
  # The alerts in config/monitoring expect the job to be named moorline.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "moorline.labels" $ | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      {{- with .interval }}
      interval: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
