{{- $common := include "vmfit.webhook.common" (list . .Values.webhook.failurePolicy) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Configurations run in the order of their names, and this one must follow virt-api-mutator.
  name: vmfit
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
  annotations:
    # `vmfit check` reads these, to predict what the webhook will do.
    vmfit.io/agent: {{ .Values.agent.enabled | quote }}
    vmfit.io/architectures: {{ include "vmfit.architectures" . | quote }}
    vmfit.io/fit-helpers: {{ .Values.fitHelpers | quote }}
    vmfit.io/in-place: {{ include "vmfit.inPlace" . | quote }}
    vmfit.io/tenant-overhead: {{ .Values.tenantOverhead | quote }}
    {{- if eq .Values.certificate.source "cert-manager" }}
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/vmfit-webhook
    {{- end }}
webhooks:
  - name: virtualmachineinstances.vmfit.io
    {{- $common | nindent 4 }}
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [kubevirt.io]
        apiVersions: [v1]
        resources: [virtualmachineinstances]
        operations: [CREATE, UPDATE]
    {{- include "vmfit.webhook.onlyRealChanges" (list
      "annotations[?'kubevirt.io/testWorkloadUpdateMigrationAbortion']" "annotations[?'vmfit.io/commit']"
      "annotations[?'vmfit.io/in-place-only']" "annotations[?'vmfit.io/target-too-small']"
      "labels[?'kubevirt.io/vmi-pod-memory-resource-requests']") | nindent 4 }}
  - name: pods.vmfit.io
    {{- $common | nindent 4 }}
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
    matchConditions:
      - name: belongs-to-a-virtual-machine
        expression: >-
          {{ include "vmfit.cel.isLauncher" . }}
          {{- if .Values.fitHelpers }} ||
          {{- include "vmfit.cel.isHelperPod" . | nindent 10 }}
          {{- end }}
  # Most RuntimeClasses ask nothing of vmfit, so this fails open. The policy vmfit-kata does the work of Fail.
  - name: kata.vmfit.io
    {{- include "vmfit.webhook.common" (list . "Ignore") | nindent 4 }}
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
    matchConditions:
      - name: has-a-runtime-class
        expression: object.?spec.?runtimeClassName.orValue('') != ''
      - name: is-not-kubevirts
        expression: >-
          !({{ include "vmfit.cel.isLauncher" . }} ||
          {{- include "vmfit.cel.isHelperPod" . | nindent 12 }})
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: vmfit
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
  {{- if eq .Values.certificate.source "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/vmfit-webhook
  {{- end }}
webhooks:
  - name: check.vmfit.io
    {{- $common | nindent 4 }}
    rules:
      - apiGroups: [kubevirt.io]
        apiVersions: [v1]
        resources: [virtualmachines, virtualmachineinstances, virtualmachineinstancereplicasets]
        operations: [CREATE, UPDATE]
      - apiGroups: [pool.kubevirt.io]
        apiVersions: ["*"]
        resources: [virtualmachinepools]
        operations: [CREATE, UPDATE]
    {{- include "vmfit.webhook.onlyRealChanges" list | nindent 4 }}
  - name: scale.vmfit.io
    {{- $common | nindent 4 }}
    rules:
      - apiGroups: [kubevirt.io]
        apiVersions: [v1]
        resources: [virtualmachineinstancereplicasets/scale]
        operations: [UPDATE]
      - apiGroups: [pool.kubevirt.io]
        apiVersions: ["*"]
        resources: [virtualmachinepools/scale]
        operations: [UPDATE]
    matchConditions:
      - name: adds-replicas
        expression: object.?spec.?replicas.orValue(0) > oldObject.?spec.?replicas.orValue(0)
  # It fails open, since a match condition cannot tell Kata's RuntimeClasses from others.
  - name: kata-resize.vmfit.io
    {{- include "vmfit.webhook.common" (list . "Ignore") | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/resize]
        operations: [UPDATE]
    matchConditions:
      - name: has-a-runtime-class
        expression: object.?spec.?runtimeClassName.orValue('') != ''
      - name: is-not-kubevirts
        expression: >-
          !({{ include "vmfit.cel.isLauncher" . }} ||
          {{- include "vmfit.cel.isHelperPod" . | nindent 12 }})
