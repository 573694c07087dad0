apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "moorline.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "moorline.labels" . | nindent 6 }}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
