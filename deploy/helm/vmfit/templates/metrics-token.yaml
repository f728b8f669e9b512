# Metrics that name tenants' VMs are served only for this token. Kubernetes fills the Secret in,
# which works under any GitOps tool. The account has no rights, so the token opens nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vmfit-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "metrics") | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: vmfit-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "metrics") | nindent 4 }}
  annotations: {kubernetes.io/service-account.name: vmfit-metrics}
type: kubernetes.io/service-account-token
