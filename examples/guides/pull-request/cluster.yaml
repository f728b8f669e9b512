apiVersion: kubevirt.io/v1
kind: KubeVirt
metadata:
  name: kubevirt
  namespace: kubevirt
spec:
  workloadUpdateStrategy:
    workloadUpdateMethods: [LiveMigrate]
status:
  observedKubeVirtVersion: v1.9.0
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: budget
  namespace: billing
spec:
  hard:
    requests.memory: 32Gi
