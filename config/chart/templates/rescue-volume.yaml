{{- with .Values.rescueVolume }}
{{- if and .enabled (not .existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "moorline.metadata" $ | nindent 2 }}
  annotations:
    # It may hold the only copy of a state.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .storageClassName }}
  storageClassName: {{ toJson . }}
  {{- end }}
  resources:
    requests:
      storage: {{ toJson .size }}
{{- end }}
{{- end }}
