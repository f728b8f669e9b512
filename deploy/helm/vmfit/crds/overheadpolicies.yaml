apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: overheadpolicies.vmfit.io
  labels:
    app.kubernetes.io/name: vmfit
spec:
  group: vmfit.io
  scope: Cluster
  names:
    kind: OverheadPolicy
    plural: overheadpolicies
    singular: overheadpolicy
    shortNames: [ohp]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Devices, type: string, jsonPath: .spec.devices.*}
        - {name: Per-VM, type: string, jsonPath: .spec.memory.perVM}
        - {name: Per-Device, type: string, jsonPath: .spec.memory.perDevice}
        - {name: Per-vCPU, type: string, jsonPath: .spec.memory.perVCPU, priority: 1}
        - {name: Per-GiB, type: string, jsonPath: .spec.memory.perGuestGiB, priority: 1}
        - {name: Locks, type: string, jsonPath: .spec.locksGuestMemory}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The memory that a kind of device needs beside a VM's guest, and whether it locks the guest.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - rule: >-
                    has(self.devices) ||
                    !(self.locksGuestMemory == 'PerDevice' || (has(self.memory) && has(self.memory.perDevice)))
                  message: perDevice and PerDevice need `devices` to say which devices to count
              properties:
                devices:
                  description: The devices that the policy is for. Without it, it is for every VM.
                  type: object
                  x-kubernetes-validations:
                    - rule: >-
                        [has(self.bindingPlugin), has(self.gpu), has(self.hostDevice), has(self.sriov)]
                        .exists_one(given, given)
                      message: give exactly one of bindingPlugin, gpu, hostDevice and sriov
                  properties:
                    bindingPlugin:
                      description: Interfaces bound by the network binding plugin of this name.
                      type: string
                      minLength: 1
                    gpu:
                      description: GPUs with this deviceName.
                      type: string
                      minLength: 1
                    hostDevice:
                      description: Host devices with this deviceName.
                      type: string
                      minLength: 1
                    sriov:
                      description: SR-IOV interfaces.
                      type: object
                memory:
                  description: Memory to add to the VM's overhead. The four amounts add up.
                  type: object
                  properties:
                    perVM:
                      description: Once for the VM.
                      <<: &size
                        x-kubernetes-int-or-string: true
                        anyOf: [{type: integer}, {type: string}]
                        minimum: 0
                        pattern: '^([0-9]{1,15}|[0-9]{1,6}(\.[0-9]{1,6})?([KMGT]i|[kMGT]))$'
                        maxLength: 16
                      x-kubernetes-validations:
                        - rule: >-
                            quantity(string(self)) == quantity('0') ||
                            !quantity(string(self)).isLessThan(quantity('16Ki')) &&
                            !quantity(string(self)).isGreaterThan(quantity('64Gi'))
                          message: must be 0, or between 16Ki and 64Gi. Is the unit right?
                    perDevice:
                      description: For each of the devices.
                      <<: *size
                      x-kubernetes-validations:
                        - rule: >-
                            quantity(string(self)) == quantity('0') ||
                            !quantity(string(self)).isLessThan(quantity('16Ki')) &&
                            !quantity(string(self)).isGreaterThan(quantity('16Gi'))
                          message: must be 0, or between 16Ki and 16Gi. Is the unit right?
                    perVCPU:
                      description: For each vCPU.
                      <<: *size
                      x-kubernetes-validations:
                        - rule: >-
                            quantity(string(self)) == quantity('0') ||
                            !quantity(string(self)).isLessThan(quantity('16Ki')) &&
                            !quantity(string(self)).isGreaterThan(quantity('1Gi'))
                          message: must be 0, or between 16Ki and 1Gi. Is the unit right?
                    perGuestGiB:
                      description: For each GiB of guest memory, in proportion.
                      <<: *size
                      x-kubernetes-validations:
                        - rule: >-
                            quantity(string(self)) == quantity('0') ||
                            !quantity(string(self)).isLessThan(quantity('16Ki')) &&
                            !quantity(string(self)).isGreaterThan(quantity('1Gi'))
                          message: must be 0, or between 16Ki and 1Gi. Is the unit right?
                locksGuestMemory:
                  description: Whether the devices pin the guest's memory once in all, or once each.
                  type: string
                  enum: [None, Once, PerDevice]
                  default: None
                namespaceSelector:
                  description: Only VMs in namespaces with these labels.
                  <<: &selector
                    type: object
                    x-kubernetes-map-type: atomic
                    properties:
                      matchLabels:
                        type: object
                        additionalProperties: {type: string}
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          required: [key, operator]
                          properties:
                            key: {type: string}
                            operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                            values: {type: array, items: {type: string}}
                selector:
                  description: Only VMIs with these labels, which their owners choose.
                  <<: *selector
