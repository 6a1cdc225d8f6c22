apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "airlock.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "airlock.apiLabels" . | nindent 4 }}
spec:
  selector: {{- include "airlock.apiLabels" . | nindent 4 }}
  ports:
    - {name: http, port: 7700, targetPort: http}
---
# Where a node finds its first replica.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-cluster
  labels: {{- include "airlock.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "airlock.apiLabels" . | nindent 4 }}
  ports:
    - {name: cluster, port: 7701, targetPort: cluster}
{{- if .Values.ingress.enabled }}
{{- $hosts := list .Values.domain (printf "*.%s" .Values.domain) }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "airlock.apiLabels" . | nindent 4 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {secretName: {{ . | quote }}, hosts: {{ toJson $hosts }}}
  {{- end }}
  rules:
    {{- range $hosts }}
    - host: {{ . | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $.Release.Name }}, port: {name: http}}
    {{- end }}
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "airlock.apiLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "airlock.apiLabels" . | nindent 6 }}
  endpoints:
    - port: http
      {{- if eq (include "airlock.plainHttp" .) "refused" }}
      scheme: https
      tlsConfig:
        serverName: {{ .Values.domain | quote }}
        ca:
          secret:
            name: {{ required "set serviceMonitor.caSecret, or api.allowPlainHttp" .Values.serviceMonitor.caSecret | quote }}
            key: ca.pem
      {{- end }}
      authorization:
        credentials: {name: {{ .Values.secrets.api | quote }}, key: api-key}
{{- end }}
