{{- with .Values.settings }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorline.metadata" $ | nindent 2 }}
data:
  settings.yaml: {{ toYaml . | printf "%s\n" | toJson }}
{{- end }}
