apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rescuerequests.vmfit.io
  labels:
    app.kubernetes.io/name: vmfit
spec:
  group: vmfit.io
  scope: Namespaced
  names:
    kind: RescueRequest
    plural: rescuerequests
    singular: rescuerequest
    categories: [vmfit]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Container, type: string, jsonPath: ".status.verdicts[0].container"}
        - {name: Outcome, type: string, jsonPath: ".status.verdicts[0].outcome"}
        - {name: When, type: date, jsonPath: ".status.verdicts[0].time"}
        - {name: Message, type: string, jsonPath: ".status.verdicts[0].message", priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            The containers of a VM's pod that are running out of memory, and what was done about it. vmfit's node
            agent writes the spec, and its controller the status. It is deleted with its VirtualMachineInstance.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [instanceUID, podUID]
              properties:
                instanceUID: {type: string}
                podUID: {type: string}
                guestBytes: &size {type: integer, format: int64, minimum: 0, maximum: 1125899906842624}
                shortages:
                  type: array
                  maxItems: 256
                  items:
                    type: object
                    required: [container, limitBytes, useBytes]
                    properties:
                      container: {type: string}
                      limitBytes: *size
                      useBytes:
                        <<: *size
                        description: What it will hold, caches aside, once the guest has touched all its RAM.
                      bytesPerSecond: *size
            status:
              type: object
              properties:
                podUID: {type: string}
                verdicts:
                  description: The latest for each container, the newest first.
                  type: array
                  items:
                    type: object
                    required: [container, outcome, time]
                    properties:
                      container: {type: string}
                      outcome: {type: string, enum: [Granted, Rescued, Capped, Blocked, Refused, Leak]}
                      message: {type: string}
                      time: &time {type: string, format: date-time}
                      attempt: {type: string}
                      limitBytes: *size
                      requestBytes: *size
                      stepBytes: *size
                      requestStepBytes: *size
                      givenBytes:
                        <<: *size
                        description: By all rescues of this container.
                      streak:
                        description: Rescues between which the growth has not slowed.
                        type: object
                        properties:
                          count: &count {type: integer, format: int64, minimum: 0}
                          first: *time
                          last: *time
                          lastStepBytes: *size
                          bytesPerHour: *count
