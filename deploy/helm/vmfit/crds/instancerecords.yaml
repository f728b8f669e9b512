apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: instancerecords.vmfit.io
  labels:
    app.kubernetes.io/name: vmfit
spec:
  group: vmfit.io
  scope: Namespaced
  names:
    kind: InstanceRecord
    plural: instancerecords
    singular: instancerecord
    categories: [vmfit]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .spec.resize.phase}
        - {name: Reason, type: string, jsonPath: .spec.resize.reason}
        - {name: Message, type: string, jsonPath: .spec.resize.message}
      schema:
        openAPIV3Schema:
          description: >-
            The latest resize of the VirtualMachineInstance of the same name. vmfit's controller writes the spec,
            and its node agent the status. Nobody else should be allowed to write either.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [instanceUID, pod, resize]
              properties:
                instanceUID: {type: string}
                pod:
                  description: The launcher.
                  type: object
                  properties:
                    name: {type: string}
                    uid: {type: string}
                    surplus: &resources
                      type: object
                      properties:
                        requests: &quantities
                          type: object
                          additionalProperties: {type: string}
                        limits: *quantities
                    overheadGrowthBytes: &count {type: integer, format: int64, minimum: 0}
                resize:
                  type: object
                  required: [phase]
                  properties:
                    phase:
                      type: string
                      enum: [GrowingPod, ChangingGuest, ShrinkingPod, Recording, Paused,
                             Resized, HandedOver, NeedsRestart, Failed]
                    reason: {type: string}
                    message: {type: string}
                    sinceUnixSeconds: *count
                    from: &size
                      type: object
                      properties:
                        guestBytes: *count
                        sockets: *count
                        overheadGrowthBytes: *count
                    asked: *size
                    to: *size
                    request: {type: string}
                    podBefore: *resources
                    podAfter: *resources
                    guestInDoubt: {type: boolean}
                lastSerial: *count
                order:
                  description: What the agent is to make of the guest.
                  type: object
                  required: [serial, node, sockets, cores, threads]
                  properties:
                    serial: *count
                    node: {type: string}
                    guestBytes: *count
                    sockets: &topology {type: integer, minimum: 1, maximum: 65535}
                    cores: *topology
                    threads: *topology
                    memoryLimitBytes: *count
                    keepsMemory: {type: boolean}
            status:
              description: The agent's answer to the order with this serial, from the live domain.
              type: object
              required: [serial, state]
              properties:
                serial: *count
                state: {type: string, enum: [Blocked, Asked, Done, Refused]}
                reason: {type: string}
                message: {type: string}
                guestBytes: *count
                vcpus: *count
                overheadBytes: *count
