# Each vDPA interface locks the whole guest. The policy says so once, for every VM that has one.
apiVersion: vmfit.io/v1alpha1
kind: OverheadPolicy
metadata:
  name: vdpa
spec:
  devices: {bindingPlugin: vdpa}
  memory: {perVM: 1Gi}
  locksGuestMemory: PerDevice
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: router
  namespace: edge
spec:
  runStrategy: Always
  template:
    spec:
      domain:
        cpu:
          sockets: 2
        memory:
          guest: 8Gi
          maxGuest: 8Gi
        devices:
          interfaces:
            - name: inside
              binding: {name: vdpa}
            - name: outside
              binding: {name: vdpa}
      networks:
        - name: inside
          multus: {networkName: inside}
        - name: outside
          multus: {networkName: outside}
      volumes:
        - name: root
          persistentVolumeClaim: {claimName: router-root}
