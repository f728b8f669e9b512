apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: trainer
  namespace: research
spec:
  runStrategy: Always
  template:
    spec:
      domain:
        cpu: {sockets: 8}
        memory: {guest: 64Gi}
        devices:
          gpus:
            - {name: first, deviceName: example.com/gpu}
            - {name: second, deviceName: example.com/gpu}
