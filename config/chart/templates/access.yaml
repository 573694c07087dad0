{{- /* All shards share these, and an object can belong to only one release. */}}
{{- if not .Values.shard }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "moorline.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline
  labels:
    {{- include "moorline.labels" . | nindent 4 }}
# The daemon applies whatever Git holds, roles included, and impersonates service accounts.
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
  - {nonResourceURLs: ["*"], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorline
  labels:
    {{- include "moorline.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: moorline}
subjects:
  - {kind: ServiceAccount, name: moorline, namespace: moorline-system}
{{- end }}
