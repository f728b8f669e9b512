{{- if or .Values.agent.enabled .Values.resize.enabled }}
# KubeVirt, the agent and the controller all take a pod that a VMI controls for that VMI's launcher.
{{ include "vmfit.admissionPolicy" (list . "vmfit-launchers") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: gains-a-vmi-as-its-controller
      expression: >-
        object.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.kind == 'VirtualMachineInstance' && owner.?controller.orValue(false) &&
          (oldObject == null || !oldObject.metadata.?ownerReferences.orValue([]).exists(old,
            old.kind == owner.kind && old.uid == owner.uid && old.?controller.orValue(false))))
  validations:
    - expression: >-
        {{- include "vmfit.cel.isVirtController" . | nindent 8 }}
      reason: Forbidden
      message: >-
        only virt-controller may make a VirtualMachineInstance the controller of a pod, because vmfit takes such a pod
        for that VM's launcher. Fix: remove `controller: true` from the owner reference.
{{- end }}
