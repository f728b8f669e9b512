{{- if .Values.resize.enabled }}
# RBAC can grant pods/resize only for all pods.
{{ include "vmfit.admissionPolicy" (list . "vmfit-controller") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/resize]
        operations: [UPDATE]
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:vmfit-controller'
  validations:
    - expression: >-
        oldObject.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.kind == 'VirtualMachineInstance' && owner.?controller.orValue(false))
      reason: Forbidden
      message: vmfit's controller may resize only the launcher pods of VMs
    {{- if not .Values.rescue.enabled }}
    - expression: >-
        object.spec.containers.all(each, each.name == 'compute' || each in oldObject.spec.containers) &&
        object.spec.?initContainers == oldObject.spec.?initContainers &&
        object.spec.?resources == oldObject.spec.?resources
      reason: Forbidden
      message: without rescue.enabled, vmfit's controller may resize only a launcher's compute container
    {{- end }}
{{- end }}
