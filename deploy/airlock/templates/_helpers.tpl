{{- define "airlock.labels" -}}
app.kubernetes.io/name: airlock
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "airlock.apiLabels" -}}
{{ include "airlock.labels" . }}
app.kubernetes.io/component: api
{{- end }}

{{/* "allowed" or "refused". An upgrade keeps what the installation's clients rely on. */}}
{{- define "airlock.plainHttp" -}}
{{- if kindIs "bool" .Values.api.allowPlainHttp }}
{{- ternary "allowed" "refused" .Values.api.allowPlainHttp }}
{{- else if .Values.ingress.enabled -}}
allowed
{{- else if .Release.IsUpgrade }}
{{- $installed := lookup "apps/v1" "Deployment" .Release.Namespace (printf "%s-api" .Release.Name) }}
{{- dig "metadata" "annotations" "airlock/plain-http" "allowed" $installed }}
{{- else -}}
refused
{{- end }}
{{- end }}

{{/* No pod calls the Kubernetes API, and a service's variables could be taken for settings. */}}
{{- define "airlock.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
{{- end }}

{{- define "airlock.container" -}}
image: {{ .Values.image.name | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- with .Values.secrets.s3 }}
envFrom:
  - secretRef: {name: {{ . | quote }}}
{{- end }}
{{- end }}

{{- define "airlock.unprivileged" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "airlock.database" -}}
- name: AIRLOCK_DATABASE
  valueFrom:
    secretKeyRef: {name: {{ .Values.secrets.database | quote }}, key: url}
{{- end }}

{{- define "airlock.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 2
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 3
  timeoutSeconds: 5
{{- end }}
