apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- include "airlock.apiLabels" . | nindent 4 }}
  annotations:
    airlock/plain-http: {{ include "airlock.plainHttp" . }}
spec:
  {{- if not .Values.api.autoscaling.enabled }}
  replicas: {{ .Values.api.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "airlock.apiLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "airlock.apiLabels" . | nindent 8 }}
    spec:
      {{- include "airlock.pod" . | nindent 6 }}
      serviceAccountName: {{ .Release.Name }}
      # It waits for the operations under way, which may be uploads.
      terminationGracePeriodSeconds: 300
      securityContext: {fsGroup: 10001}
      nodeSelector: {{ toJson .Values.api.nodeSelector }}
      tolerations: {{ toJson .Values.api.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "airlock.apiLabels" . | nindent 14 }}
      containers:
        - name: api
          {{- include "airlock.container" . | nindent 10 }}
          {{- include "airlock.unprivileged" . | nindent 10 }}
          {{- include "airlock.probes" . | nindent 10 }}
          args:
            - serve
            - --listen=0.0.0.0:7700
            - --cluster-listen=0.0.0.0:7701
            - --advertise=$(POD_IP):7701
            - --credentials=/etc/airlock
            - --log-format=json
            {{- if eq (include "airlock.plainHttp" .) "allowed" }}
            - --allow-plain-http
            {{- end }}
            - --lease={{ .Values.leaseSeconds }}
            - {{ printf "--domain=%s" .Values.domain | quote }}
            - {{ printf "--blobs=%s" (required "set blobs to s3://bucket/prefix" .Values.blobs) | quote }}
            {{- range $region, $url := .Values.regionBlobs }}
            - {{ printf "--region-blobs=%s=%s" $region $url | quote }}
            {{- end }}
            {{- range .Values.api.args }}
            - {{ . | quote }}
            {{- end }}
          env:
            {{- include "airlock.database" . | nindent 12 }}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: http, containerPort: 7700}
            - {name: cluster, containerPort: 7701}
          lifecycle:
            # Until no more requests are sent to it.
            preStop:
              sleep: {seconds: 5}
          resources: {{ toJson .Values.api.resources }}
          volumeMounts:
            - {name: credentials, mountPath: /etc/airlock, readOnly: true}
      volumes:
        - name: credentials
          secret: {secretName: {{ .Values.secrets.api | quote }}, defaultMode: 0440}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- include "airlock.apiLabels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "airlock.apiLabels" . | nindent 6 }}
{{- if .Values.api.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- include "airlock.apiLabels" . | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .Release.Name }}-api}
  minReplicas: {{ .Values.api.replicas }}
  maxReplicas: {{ .Values.api.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .Values.api.autoscaling.cpuPercent }}}
{{- end }}
