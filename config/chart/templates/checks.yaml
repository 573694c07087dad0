{{- /* What the schema cannot say, or would say by quoting a password. */}}
{{- if ne .Release.Namespace "moorline-system" }}
  {{- fail "moorline runs only in the namespace moorline-system; pass --namespace moorline-system --create-namespace" }}
{{- end }}

{{- with .Values.repo }}
  {{- if regexMatch "^(?i:https?://[^/]*@|ssh://[^/]*:[^/]*@)" . | or (and (not (contains "://" .)) (regexMatch "^[^/:]*:[^/]*@" .)) }}
    {{- fail "repo holds a password, or a user name, which is often a token; put it in a Secret, and set secret" }}
  {{- else if not (regexMatch (ternary "^(?i:https?|ssh)://[^/]" "^[^/:]+:" (contains "://" .)) .) }}
    {{- fail "repo must begin with https://, http:// or ssh://, or be user@host:path" }}
  {{- end }}
{{- else }}
  {{- range list "branch" "path" "secret" "approve" }}
    {{- if get $.Values . }}{{ fail (printf "%s needs repo" .) }}{{ end }}
  {{- end }}
{{- end }}

{{- range $key, $value := .Values.settings }}
  {{- if and (kindIs "string" $value) (regexMatch "^[^/]+://[^/?#]*@" (toString $value)) }}
    {{- fail (printf "settings.%s holds credentials, which a ConfigMap would show; use a token file" $key) }}
  {{- end }}
{{- end }}

{{- range list "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
  {{- if hasKey $.Values.podLabels . }}{{ fail (printf "podLabels cannot set %s, by which the Pods are selected" .) }}{{ end }}
{{- end }}
{{- range .Values.env }}
  {{- if has .name (list "MOORLINE_CONFIG" "MOORLINE_DATA_DIR" "MOORLINE_SHARD") }}
    {{- fail (printf "env cannot set %s, which the chart decides" .name) }}
  {{- end }}
{{- end }}

{{- if and .Values.shard .Values.serviceAccount.annotations }}
  {{- fail "all shards have one service account; set serviceAccount.annotations on the release without a shard" }}
{{- end }}
{{- if and .Values.rescueVolume.enabled (ne (int .Values.replicas) 1) }}
  {{- fail "rescueVolume needs replicas: 1, since daemons cannot share it" }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
  {{- fail "ingress needs ingress.host" }}
{{- end }}
{{- if and .Values.serviceMonitor.enabled .Values.networkPolicy.enabled (not .Values.networkPolicy.metricsFrom) }}
  {{- fail "the NetworkPolicy would keep Prometheus out; name it in networkPolicy.metricsFrom" }}
{{- end }}
