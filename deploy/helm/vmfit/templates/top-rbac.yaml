{{- if .Values.agent.enabled }}
# Bound to nobody. A Role and not a ClusterRole, which one wrong binding would extend to every pod of the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vmfit-top
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "agent") | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [vmfit-metrics]
    verbs: [get]
{{- end }}
