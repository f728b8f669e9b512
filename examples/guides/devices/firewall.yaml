apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: firewall
  namespace: edge
spec:
  runStrategy: Always
  template:
    spec:
      domain:
        memory: {guest: 8Gi, maxGuest: 8Gi}
        devices:
          interfaces:
            - {name: inside, binding: {name: vdpa}}
            - {name: outside, binding: {name: vdpa}}
      networks:
        - {name: inside, multus: {networkName: inside}}
        - {name: outside, multus: {networkName: outside}}
