apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: db
  namespace: shop
spec:
  runStrategy: Always
  template:
    spec:
      domain:
        cpu:
          sockets: 4
        memory:
          guest: 16Gi
        devices:
          tpm: {}
          disks:
            - name: root
              disk: {bus: virtio}
          interfaces:
            - name: default
              masquerade: {}
      networks:
        - name: default
          pod: {}
      volumes:
        - name: root
          persistentVolumeClaim: {claimName: db-root}
