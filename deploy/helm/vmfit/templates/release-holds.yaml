{{/*
A hold that is left behind blocks a VM's hotplugs for good. This Job removes all of vmfit's once nothing takes
new ones: after an uninstall, and after the upgrade that switches resize.writeStatus off.
*/}}
{{- $hook := "post-delete" }}
{{- if not .Values.resize.writeStatus }}
{{- $running := lookup "apps/v1" "Deployment" .Release.Namespace "vmfit-controller" }}
{{- $hook = dig "metadata" "annotations" "vmfit.io/in-place" "" $running | contains "guest" | ternary "post-upgrade" "" }}
{{- end }}
{{- define "vmfit.releaseHolds.metadata" -}}
name: vmfit-release-holds
labels: {{- include "vmfit.labels" (list (index . 0) "release-holds") | nindent 2 }}
annotations:
  helm.sh/hook: {{ index . 1 }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- if $hook }}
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
{{- end }}
