{{/* Not the release's name: `moorline uninstall` and the Lease go by this one. */}}
{{- define "moorline.name" -}}
moorline{{ with .Values.shard }}-shard-{{ . }}{{ end }}
{{- end }}

{{- define "moorline.labels" -}}
app.kubernetes.io/name: moorline
app.kubernetes.io/instance: {{ include "moorline.name" . }}
{{- end }}

{{/* Ends in the labels, so that a caller can add to them. */}}
{{- define "moorline.metadata" -}}
name: {{ include "moorline.name" . }}
namespace: moorline-system
labels:
  {{- include "moorline.labels" . | nindent 2 }}
{{- end }}

{{/* The kubelet would put a variable's value in place of $(NAME). */}}
{{- define "moorline.literal" -}}
{{ replace "$" "$$" . | toJson }}
{{- end }}

{{/* tofu's grace, and a minute in which the daemon drains. Only a date can read a duration here. */}}
{{- define "moorline.secondsToStop" -}}
{{- $start := toDate "2006-01-02" "2000-01-01" }}
{{- $end := mustDateModify (dig "terraform" "grace" "5m" .Values.settings) $start }}
{{- sub (unixEpoch $end) (unixEpoch $start) | add 60 }}
{{- end }}
