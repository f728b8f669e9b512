{{/*
A hold that is left behind blocks a VM's hotplugs for good. This Job removes all of vmfit's once nothing takes
new ones: after an uninstall, and after an upgrade that leaves resize.writeStatus off. Argo CD renders the chart
without a cluster, so nothing here may depend on what is installed; and it knows post-delete only as the sole hook.
*/}}
{{- $hook := ternary "post-delete" "post-upgrade" .Values.resize.writeStatus }}
{{- define "vmfit.releaseHolds.metadata" -}}
name: vmfit-release-holds
labels: {{- include "vmfit.labels" (list (index . 0) "release-holds") | nindent 2 }}
annotations:
  helm.sh/hook: {{ index . 1 }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- $metadata := include "vmfit.releaseHolds.metadata" (list . $hook) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- $metadata | nindent 2 }}
rules:
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vmfit-release-holds}
subjects:
  - {kind: ServiceAccount, name: vmfit-release-holds, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- $metadata | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 4
  template:
    metadata:
      labels: {{- include "vmfit.labels" (list . "release-holds") | nindent 8 }}
    spec:
      serviceAccountName: vmfit-release-holds
      restartPolicy: Never
      {{- include "vmfit.controller.podSpec" . | nindent 6 }}
      containers:
        - name: release-holds
          {{- include "vmfit.controller.container" . | nindent 10 }}
          args: [release-holds]
