apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Configurations run in the order of their names, and this one must follow virt-api-mutator.
  name: vmfit
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
  annotations:
    # `vmfit check` reads these, to predict what the webhook will do.
    vmfit.io/agent: {{ .Values.agent.enabled | quote }}
    vmfit.io/fit-helpers: {{ .Values.fitHelpers | quote }}
    vmfit.io/in-place: {{ include "vmfit.inPlace" . | quote }}
    vmfit.io/tenant-overhead: {{ .Values.tenantOverhead | quote }}
    {{- if eq .Values.certificate.source "cert-manager" }}
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/vmfit-webhook
    {{- end }}
webhooks:
  - name: virtualmachineinstances.vmfit.io
    {{- include "vmfit.webhook.common" (list . "/mutate") | nindent 4 }}
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [kubevirt.io]
        apiVersions: [v1]
        resources: [virtualmachineinstances]
        operations: [CREATE, UPDATE]
    {{- include "vmfit.webhook.onlyRealChanges" (list "kubevirt.io/testWorkloadUpdateMigrationAbortion" "vmfit.io/commit") | nindent 4 }}
  - name: pods.vmfit.io
    {{- include "vmfit.webhook.common" (list . "/mutate") | nindent 4 }}
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
    matchConditions:
      - name: belongs-to-a-virtual-machine
        expression: >-
          object.metadata.?labels[?'kubevirt.io'].orValue('') in ['virt-launcher', 'hotplug-disk', 'virt-exporter'] ||
          object.metadata.?labels.?app.orValue('') == 'containerized-data-importer' ||
          object.?spec.?runtimeClassName.orValue('') != ''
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
    {{- include "vmfit.webhook.common" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [kubevirt.io]
        apiVersions: [v1]
        resources: [virtualmachines, virtualmachineinstances]
        operations: [CREATE, UPDATE]
      - apiGroups: [pool.kubevirt.io]
        apiVersions: ["*"]
        resources: [virtualmachinepools]
        operations: [CREATE, UPDATE]
    {{- include "vmfit.webhook.onlyRealChanges" list | nindent 4 }}
