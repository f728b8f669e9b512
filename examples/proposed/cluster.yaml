# An edit of ../cluster.yaml, for `vmfit diff`: twice the overhead, and a smaller quota.
apiVersion: kubevirt.io/v1
kind: KubeVirt
metadata:
  name: kubevirt
  namespace: kubevirt
spec:
  configuration:
    additionalGuestMemoryOverheadRatio: "2"
    developerConfiguration:
      featureGates: [ReservedOverheadMemlock]
    network:
      binding:
        vdpa:
          sidecarImage: registry.example/vdpa-binding:1
  workloadUpdateStrategy:
    workloadUpdateMethods: [LiveMigrate]
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: budget
  namespace: shop
spec:
  hard:
    requests.cpu: "8"
    requests.memory: 33Gi
