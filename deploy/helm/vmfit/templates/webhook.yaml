{{- $selfIssued := eq .Values.certificate.source "self" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vmfit-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "vmfit.selectorLabels" (list . "webhook") | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "vmfit.labels" (list . "webhook") | fromYaml) .Values.webhook.podLabels | toYaml | nindent 8 }}
      {{- with .Values.webhook.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: vmfit-webhook
      terminationGracePeriodSeconds: {{ add .Values.webhook.drainSeconds 20 }}
      {{- include "vmfit.podSpec" (list . .Values.webhook) | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "vmfit.selectorLabels" (list . "webhook") | nindent 14 }}
      containers:
        - name: webhook
          image: {{ include "vmfit.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - webhook
            - --listen=:{{ .Values.webhook.port }}
            - --status-listen=:{{ .Values.webhook.statusPort }}
            - --log-level={{ .Values.logLevel }}
            - --drain={{ .Values.webhook.drainSeconds }}s
            - --agent={{ .Values.agent.enabled }}
            - --architectures={{ include "vmfit.architectures" . }}
            - --gate-image={{ .Values.agent.gateImage | default (include "vmfit.image" .) }}
            - --gate-time-limit={{ .Values.agent.gateSeconds }}s
            - --fit-helpers={{ .Values.fitHelpers }}
            - --mark-kata-pods={{ eq .Values.webhook.failurePolicy "Fail" }}
            - --tenant-overhead={{ .Values.tenantOverhead }}
            - --metrics-token-file=/etc/vmfit/metrics/token
            {{- with .Values.webhook.namespaceSelector }}
            - {{ printf "--namespace-selector=%s" (toJson .) | quote }}
            {{- end }}
            {{- if .Values.resize.enabled }}
            - --in-place={{ include "vmfit.inPlace" . }}
            - --controller-account=system:serviceaccount:{{ .Release.Namespace }}:vmfit-controller
            {{- end }}
            {{- if $selfIssued }}
            - --certificate-secret={{ include "vmfit.webhook.secret" . }}
            - --certificate-host={{ include "vmfit.webhook.host" . }}
            - --certificate-lifetime={{ mul .Values.certificate.lifetimeDays 24 }}h
            {{- else }}
            - --tls-cert-file=/etc/vmfit/tls/tls.crt
            - --tls-key-file=/etc/vmfit/tls/tls.key
            {{- end }}
          ports:
            - {name: https, containerPort: {{ .Values.webhook.port }}}
            - {name: metrics, containerPort: {{ .Values.webhook.statusPort }}}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.webhook.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: metrics-token, mountPath: /etc/vmfit/metrics, readOnly: true}
            {{- if not $selfIssued }}
            - {name: tls, mountPath: /etc/vmfit/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: metrics-token
          secret: {secretName: vmfit-metrics, optional: true}
        {{- if not $selfIssued }}
        - name: tls
          secret: {secretName: {{ include "vmfit.webhook.secret" . | quote }}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: vmfit-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
spec:
  selector: {{- include "vmfit.selectorLabels" (list . "webhook") | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vmfit-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "vmfit.selectorLabels" (list . "webhook") | nindent 6 }}
