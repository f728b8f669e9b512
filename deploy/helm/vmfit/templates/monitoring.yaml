{{- $labels := include "vmfit.labels" (list . "monitoring") | fromYaml }}
{{- with .Values.monitoring.podMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: vmfit
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) $labels .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: vmfit}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .intervalSeconds }}s
      authorization:
        credentials: {name: vmfit-metrics, key: token}
      # A VM's series name its own namespace and pod, not the agent's.
      honorLabels: true
      relabelings:
        - action: replace
          targetLabel: job
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          replacement: vmfit-$1
        - action: replace
          targetLabel: node
          sourceLabels: [__meta_kubernetes_pod_node_name]
{{- end }}
{{- end }}

{{- with .Values.monitoring.rules }}
{{- if .enabled }}
{{- $disabled := .disabled }}
{{- $unknown := .disabled }}
{{- $groups := list }}
{{- range ($.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- range .rules }}
{{- $unknown = without $unknown .alert }}
{{- if not (has .alert $disabled) }}{{ $rules = append $rules . }}{{ end }}
{{- end }}
{{- if $rules }}{{ $groups = append $groups (dict "name" .name "rules" $rules) }}{{ end }}
{{- end }}
{{- if $unknown }}{{ fail (printf "monitoring.rules.disabled: there is no alert named %s" (first $unknown)) }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: vmfit
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) $labels .labels | toYaml | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: vmfit-dashboard
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels: {{- merge (dict) $labels .labels | toYaml | nindent 4 }}
data:
  vmfit.json: {{ $.Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
{{- end }}
