{{- if .Values.resize.shrink }}
# The webhook keeps these sizes back. Without it, KubeVirt would migrate the VM for them.
{{ include "vmfit.admissionPolicy" (list . "vmfit-in-place-only") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- with .Values.webhook.namespaceSelector }}
    namespaceSelector: {{- toYaml . | nindent 6 }}
    {{- end }}
    resourceRules:
      - apiGroups: [kubevirt.io]
        apiVersions: [v1]
        resources: [virtualmachineinstances]
        operations: [UPDATE]
  matchConditions:
    - name: is-in-place-only
      expression: oldObject.metadata.?annotations[?'vmfit.io/in-place-only'].hasValue()
  validations:
    - expression: >-
        namespaceObject.metadata.?labels[?'vmfit.io/resize'].orValue('') == 'false' ||
        (oldObject.metadata.annotations[?'kubevirt.io/testWorkloadUpdateMigrationAbortion'].orValue('') == 'vmfit-adopt' ?
         object.spec.domain.?cpu.?sockets in [oldObject.spec.domain.?cpu.?sockets, oldObject.?status.?currentCPUTopology.?sockets] :
         object.spec.domain.?cpu.?sockets == oldObject.spec.domain.?cpu.?sockets &&
         quantity(string(object.spec.domain.?memory.?guest.orValue('0'))) ==
         quantity(string(oldObject.spec.domain.?memory.?guest.orValue('0'))) &&
         [oldObject, object].map(vmi, vmi.?status.?conditions.orValue([]).exists(each,
           each.type in ['HotMemoryChange', 'HotVCPUChange'])) != [false, true])
      reason: Forbidden
      message: this VM is resized only in place, and vmfit's webhook is away
{{- end }}
{{- if .Values.autoscale.enabled }}
---
# RBAC cannot limit a patch to some VMs, or to some fields.
{{ include "vmfit.admissionPolicy" (list . "vmfit-autoscaler") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kubevirt.io]
        apiVersions: ["*"]
        resources: [virtualmachines]
        operations: [UPDATE]
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:vmfit-controller'
  variables:
    {{- $parts := dict "metadata" "metadata" "annotations" "metadata.?annotations" "spec" "spec" "templateMetadata" "spec.template.?metadata" "templateAnnotations" "spec.template.?metadata.?annotations" "vmi" "spec.template.spec" "domain" "spec.template.spec.domain" "memory" "spec.template.spec.domain.?memory" "cpu" "spec.template.spec.domain.?cpu" }}
    {{- range $name, $path := $parts }}
    - name: {{ $name }}
      expression: >-
        [oldObject, object].map(vm, dyn(dyn(vm).{{ $path }}{{ if contains "?" $path }}.orValue({}){{ end }}))
    {{- end }}
  validations:
    {{- $free := dict "metadata" (list "annotations" "generation" "managedFields") "annotations" (list "vmfit.io/retry") "spec" (list "template") "templateMetadata" (list "annotations" "creationTimestamp") "templateAnnotations" (list "vmfit.io/boot-memory") "vmi" (list "domain") "domain" (list "memory" "cpu") "memory" (list "guest") "cpu" (list "sockets") }}
    {{- range $name, $members := $free }}
    - expression: >-
        {{- include "vmfit.cel.sameBut" (concat (list (printf "variables.%s[0]" $name) (printf "variables.%s[1]" $name)) $members) | nindent 8 }}
      reason: Forbidden
      message: vmfit's controller may change only a VM's guest, its sockets, vmfit.io/boot-memory and vmfit.io/retry
    {{- end }}
    - expression: >-
        variables.annotations[0][?'vmfit.io/autoscale'].orValue('') == 'true' ||
        (variables.domain[0] == variables.domain[1] && !('vmfit.io/boot-memory' in variables.templateAnnotations[1]))
      reason: Forbidden
      message: vmfit's controller may resize only VMs that are annotated vmfit.io/autoscale=true
{{- end }}
