{{/*
A hook that runs `vmfit release-holds`, with an account of its own, since the release's may not exist at that time.
It runs where and as the webhook does, for every install has those values right.
Takes (dict "root" . "name" NAME "hook" HOOK "verbs" VERBS-ON-VMIS "args" ARGS "retries" N).
*/}}
{{- define "vmfit.hookJob" -}}
{{- $root := .root }}
{{- $name := printf "vmfit-%s" .name }}
{{- $metadata := include "vmfit.hookJob.metadata" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ $root.Release.Namespace | quote }}
  {{- $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- $metadata | nindent 2 }}
rules:
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: {{ toJson .verbs }}
  # To tell which VMs wait for a shrink.
  - apiGroups: [kubevirt.io]
    resources: [virtualmachines]
    verbs: [get]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get]
  - apiGroups: [vmfit.io]
    resources: [instancerecords]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $root.Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ $root.Release.Namespace | quote }}
  {{- $metadata | nindent 2 }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: {{ .retries }}
  template:
    metadata:
      labels: {{- include "vmfit.labels" (list $root .name) | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "vmfit.podSpec" (list $root $root.Values.webhook) | nindent 6 }}
      containers:
        - name: {{ .name }}
          {{- include "vmfit.container" (list $root $root.Values.webhook) | nindent 10 }}
          args: {{ toJson .args }}
{{- end }}

{{- define "vmfit.hookJob.metadata" -}}
name: vmfit-{{ .name }}
labels: {{- include "vmfit.labels" (list .root .name) | nindent 2 }}
annotations:
  helm.sh/hook: {{ .hook }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
