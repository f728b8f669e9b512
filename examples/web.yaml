# Two VMs of a common instancetype, which vmfit knows by name.
apiVersion: pool.kubevirt.io/v1beta1
kind: VirtualMachinePool
metadata:
  name: web
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  virtualMachineTemplate:
    metadata:
      labels: {app: web}
    spec:
      runStrategy: Always
      instancetype: {name: u1.small}
      preference: {name: debian}
      template:
        metadata:
          labels: {app: web}
        spec:
          domain:
            devices:
              interfaces:
                - name: default
                  masquerade: {}
          networks:
            - name: default
              pod: {}
          volumes:
            - name: root
              containerDisk: {image: registry.example/web:1}
