{{- if .Values.resize.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vmfit-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "controller") | nindent 4 }}
  annotations:
    vmfit.io/in-place: {{ include "vmfit.inPlace" . | quote }}
spec:
  replicas: {{ .Values.resize.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "vmfit.selectorLabels" (list . "controller") | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "vmfit.labels" (list . "controller") | fromYaml) .Values.resize.podLabels | toYaml | nindent 8 }}
      {{- with .Values.resize.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: vmfit-controller
      {{- include "vmfit.podSpec" (list . .Values.resize) | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "vmfit.selectorLabels" (list . "controller") | nindent 14 }}
      containers:
        - name: controller
          {{- include "vmfit.container" (list . .Values.resize) | nindent 10 }}
          args:
            - controller
            - --status-listen=:{{ .Values.resize.statusPort }}
            - --log-level={{ .Values.logLevel }}
            - --in-place={{ include "vmfit.inPlace" . }}
            - --agent={{ .Values.agent.enabled }}
            - --architectures={{ include "vmfit.architectures" . }}
            - --tenant-overhead={{ .Values.tenantOverhead }}
            {{- with .Values.webhook.namespaceSelector }}
            - {{ printf "--namespace-selector=%s" (toJson .) | quote }}
            {{- end }}
            - --kubelet-time-limit={{ .Values.resize.deferredSeconds }}s
            - --agent-time-limit={{ .Values.resize.agentSeconds }}s
            - --guest-time-limit={{ .Values.resize.guestSeconds }}s
            {{- if .Values.rescue.enabled }}
            - --rescue
            - --rescue-step={{ .Values.rescue.step }}
            - --rescue-cap={{ .Values.rescue.cap }}
            - --rescue-helper-cap={{ .Values.rescue.helperCap }}
            - --leak-time={{ int .Values.rescue.leakSeconds }}s
            {{- end }}
            {{- if .Values.autoscale.enabled }}
            - --autoscale
            - --keep-spare-node={{ .Values.autoscale.keepSpareNode }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.resize.statusPort }}}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
{{- end }}
