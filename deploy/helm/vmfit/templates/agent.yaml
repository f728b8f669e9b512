{{- if .Values.agent.enabled }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: vmfit-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "agent") | nindent 4 }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {{- include "vmfit.selectorLabels" (list . "agent") | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "vmfit.labels" (list . "agent") | fromYaml) .Values.agent.podLabels | toYaml | nindent 8 }}
      {{- with .Values.agent.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: vmfit-agent
      # docs/security.md gives the reason for each privilege.
      hostPID: true
      {{- include "vmfit.podSpec" (list . .Values.agent) | nindent 6 }}
      containers:
        - name: agent
          image: {{ include "vmfit.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --node=$(NODE_NAME)
            - --status-listen=:{{ .Values.agent.statusPort }}
            - --metrics-token-file=/etc/vmfit/metrics/token
            - --log-level={{ .Values.logLevel }}
            - --cgroup-mount=/node/cgroup
            - --kubelet-cgroup-root={{ .Values.agent.kubeletCgroupRoot }}
            - --sample-interval={{ .Values.agent.sampleSeconds }}s
            {{- if .Values.resize.writeStatus }}
            - --resize-guests
            {{- end }}
            {{- if .Values.rescue.enabled }}
            - --rescue-threshold={{ .Values.rescue.threshold }}
            - --rescue-cap={{ .Values.rescue.cap }}
            - --rescue-loan-time={{ int .Values.rescue.loanSeconds }}s
            {{- end }}
            {{- if .Values.autoscale.enabled }}
            - --autoscale
            - --autoscale-half-life={{ int .Values.autoscale.halfLifeSeconds }}s
            - --autoscale-load-time={{ int .Values.autoscale.loadSeconds }}s
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: metrics, containerPort: {{ .Values.agent.statusPort }}}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 60
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.agent.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: {{ include "vmfit.agent.capabilities" . }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            # Only rescue writes there, to lend memory.
            - {name: cgroup, mountPath: /node/cgroup, readOnly: {{ not .Values.rescue.enabled }}}
            - {name: metrics-token, mountPath: /etc/vmfit/metrics, readOnly: true}
      volumes:
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # Optional, because VMs wait for the agent. Without the token, it serves its metrics to nobody.
        - name: metrics-token
          secret: {secretName: vmfit-metrics, optional: true}
{{- end }}
