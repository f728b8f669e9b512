# The context: what the VMs in this folder are sized against.
# From a real cluster, `--live` reads the same objects.
apiVersion: kubevirt.io/v1
kind: KubeVirt
metadata:
  name: kubevirt
  namespace: kubevirt
spec:
  configuration:
    developerConfiguration:
      featureGates: [ReservedOverheadMemlock]
    network:
      binding:
        vdpa:
          sidecarImage: registry.example/vdpa-binding:1
  workloadUpdateStrategy:
    workloadUpdateMethods: [LiveMigrate]
status:
  observedKubeVirtVersion: v1.9.0
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: budget
  namespace: shop
spec:
  hard:
    requests.cpu: "8"
    requests.memory: 48Gi
