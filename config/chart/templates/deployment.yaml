{{- $name := include "moorline.name" . }}
{{- $rescue := .Values.rescueVolume }}
{{- $hasTls := hasKey .Values.settings "tlsCertFile" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "moorline.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels:
      {{- include "moorline.labels" . | nindent 6 }}
  strategy:
    {{- if $rescue.enabled }}
    # A new Pod on another node could not have the volume while the old one runs.
    type: Recreate
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  template:
    metadata:
      labels: {{ merge (include "moorline.labels" . | fromYaml) .Values.podLabels | toJson }}
      {{- $annotations := deepCopy .Values.podAnnotations }}
      {{- with .Values.settings }}
        {{- /* The daemon reads the file once, so a change to it must replace the Pods. */}}
        {{- $_ := set $annotations "moorline.dev/settings-digest" (toYaml . | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: moorline
      containers:
        - name: moorline
          image: {{ .Values.image | default (printf "moorline:%s" .Chart.AppVersion) | toJson }}
          args:
            - run
            {{- range $flag := list "repo" "branch" "path" "secret" "approve" }}
            {{- with get $.Values $flag }}
            - {{ include "moorline.literal" (printf "--%s=%s" $flag .) }}
            {{- end }}
            {{- end }}
            {{- with .Values.defaultServiceAccount }}
            {{- if $.Values.repo }}
            - --service-account=moorline
            {{- end }}
            - --default-service-account={{ . }}
            {{- end }}
            {{- with .Values.shard }}
            - --shard={{ . }}
            {{- end }}
            {{- if .Values.observe }}
            - --observe
            {{- end }}
            {{- if .Values.flux }}
            - --flux
            {{- end }}
          env:
            {{- $given := dict }}
            {{- range .Values.env }}{{ $_ := set $given .name true }}{{ end }}
            {{- if not $given.MOORLINE_LISTEN }}
            - {name: MOORLINE_LISTEN, value: "0.0.0.0:9797"}
            {{- end }}
            {{- if not $given.MOORLINE_METRICS_LISTEN }}
            - {name: MOORLINE_METRICS_LISTEN, value: "0.0.0.0:9798"}
            {{- end }}
            - {name: MOORLINE_DATA_DIR, value: /var/lib/moorline}
            {{- if .Values.settings }}
            - {name: MOORLINE_CONFIG, value: /etc/moorline/settings/settings.yaml}
            {{- end }}
            {{- range .Values.env }}
            - name: {{ toJson .name }}
              {{- if hasKey . "value" }}
              value: {{ include "moorline.literal" .value }}
              {{- else }}
              valueFrom: {{ toJson .valueFrom }}
              {{- end }}
            {{- end }}
          ports:
            - {name: http, containerPort: 9797}
            - {name: metrics, containerPort: 9798}
          {{- range $probe, $path := dict "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
          {{ $probe }}:
            httpGet: {path: {{ $path }}, port: http, scheme: {{ ternary "HTTPS" "HTTP" $hasTls }}}
            timeoutSeconds: 5
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: data, mountPath: /var/lib/moorline}
            - {name: tmp, mountPath: /tmp}
            - {name: tokens, mountPath: /etc/moorline/tokens}
            {{- if $hasTls }}
            - {name: tls, mountPath: /etc/moorline/tls}
            {{- end }}
            {{- if .Values.settings }}
            - {name: settings, mountPath: /etc/moorline/settings}
            {{- end }}
            {{- if $rescue.enabled }}
            # The directory's lock stays with the Pod, and so does the cache, which holds decrypted files.
            - {name: rescue, mountPath: /var/lib/moorline/state}
            {{- end }}
      # The Service's name would give the Pod variables that begin with MOORLINE_, as its settings do.
      enableServiceLinks: false
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
        {{- if $rescue.enabled }}
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        {{- end }}
      terminationGracePeriodSeconds: {{ include "moorline.secondsToStop" . }}
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              {{- include "moorline.labels" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: tokens, secret: {secretName: moorline-tokens, optional: true}}
        {{- if $hasTls }}
        - {name: tls, secret: {secretName: moorline-tls}}
        {{- end }}
        {{- if .Values.settings }}
        - {name: settings, configMap: {name: {{ $name }}}}
        {{- end }}
        {{- if $rescue.enabled }}
        - {name: rescue, persistentVolumeClaim: {claimName: {{ $rescue.existingClaim | default $name | toJson }}}}
        {{- end }}
