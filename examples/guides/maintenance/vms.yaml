# The running VMs and one claim, cut down to what matters here.
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata:
  name: cache
  namespace: shop
  ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachine, name: cache, controller: true}]
spec:
  domain:
    memory: {guest: 8Gi}
    devices:
      interfaces: [{name: default, masquerade: {}}]
  networks: [{name: default, pod: {}}]
status: {phase: Running, nodeName: node-1}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata:
  name: web
  namespace: shop
  ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachine, name: web, controller: true}]
spec:
  domain:
    memory: {guest: 8Gi}
    devices:
      interfaces: [{name: default, masquerade: {}}]
  networks: [{name: default, pod: {}}]
status: {phase: Running, nodeName: node-1}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata:
  name: db
  namespace: shop
  ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachine, name: db, controller: true}]
spec:
  domain:
    memory: {guest: 32Gi}
    devices:
      interfaces: [{name: default, masquerade: {}}]
  networks: [{name: default, pod: {}}]
status: {phase: Running, nodeName: node-2}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata:
  name: search
  namespace: shop
  ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachine, name: search, controller: true}]
spec:
  domain:
    memory: {guest: 16Gi}
    devices:
      interfaces: [{name: default, masquerade: {}}]
  networks: [{name: default, pod: {}}]
status: {phase: Running, nodeName: node-2}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata:
  name: queue
  namespace: shop
  ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachine, name: queue, controller: true}]
spec:
  domain:
    memory: {guest: 12Gi}
    devices:
      interfaces: [{name: default, masquerade: {}}]
  networks: [{name: default, pod: {}}]
status: {phase: Running, nodeName: node-3}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata:
  name: files
  namespace: shop
  ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachine, name: files, controller: true}]
spec:
  domain:
    memory: {guest: 24Gi}
    devices:
      interfaces: [{name: default, masquerade: {}}]
  networks: [{name: default, pod: {}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: files-data}}]
status: {phase: Running, nodeName: node-3}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: files-data
  namespace: shop
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 500Gi}
