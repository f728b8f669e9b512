apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata: {name: &name db, labels: {*name : !!str 010, data: !!binary aGk=}}
spec:
  domain:
    cpu: {cores: 0x2, sockets: 1_0, threads: 1.0, dedicatedCpuPlacement: yes}
    resources:
      requests: &sizes {memory: 1e9}
      limits:
        <<: [*sizes, {cpu: .5}]
--- # next
{{- if .Values.enabled }}
kind: Secret
