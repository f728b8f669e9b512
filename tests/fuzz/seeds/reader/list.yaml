apiVersion: v1
items:
- apiVersion: v1
  kind: LimitRange
  metadata: {name: a}
  spec: {limits: [{type: Container, max: {memory: 8Gi}}]}
- apiVersion: template.openshift.io/v1
  kind: Template
  parameters: [{name: MEMORY}, {name: CPU, value: '{"cores": 2}'}, {name: KEY, generate: expression}]
  objects:
  - apiVersion: kubevirt.io/v1
    kind: VirtualMachine
    metadata: {name: "vm-${KEY}"}
    spec: {template: {spec: {domain: {cpu: "${{CPU}}", memory: {guest: "${MEMORY}"}}}}}
kind: List
