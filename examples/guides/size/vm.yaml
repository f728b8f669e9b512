apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: warehouse
  namespace: analytics
spec:
  runStrategy: Always
  template:
    spec:
      evictionStrategy: LiveMigrate
      domain:
        cpu: {sockets: 8}
        memory: {guest: 32Gi}
        devices:
          interfaces: [{name: default, masquerade: {}}]
      networks: [{name: default, pod: {}}]
