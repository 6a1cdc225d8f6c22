# A replica would do this too. As a hook, a migration that fails stops the upgrade before any pod is replaced.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  labels: {{- include "airlock.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    spec:
      {{- include "airlock.pod" . | nindent 6 }}
      restartPolicy: Never
      nodeSelector: {{ toJson .Values.api.nodeSelector }}
      tolerations: {{ toJson .Values.api.tolerations }}
      containers:
        - name: migrate
          {{- include "airlock.container" . | nindent 10 }}
          {{- include "airlock.unprivileged" . | nindent 10 }}
          args: [cluster, migrate]
          env: {{- include "airlock.database" . | nindent 12 }}
