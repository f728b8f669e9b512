apiVersion: template.openshift.io/v1
kind: Template
metadata:
  name: server
parameters:
  - {name: NAME, required: true}
  - {name: MEMORY, value: 2Gi}
objects:
  - apiVersion: kubevirt.io/v1
    kind: VirtualMachine
    metadata:
      name: ${NAME}
    spec:
      runStrategy: Always
      template:
        spec:
          domain:
            memory:
              guest: ${MEMORY}
            devices: {}
