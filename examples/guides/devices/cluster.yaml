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
        vdpa: {sidecarImage: "registry.example/vdpa-binding:1"}
    permittedHostDevices:
      pciHostDevices:
        - {pciVendorSelector: "1234:5678", resourceName: example.com/gpu}
  workloadUpdateStrategy:
    workloadUpdateMethods: [LiveMigrate]
status:
  observedKubeVirtVersion: v1.9.0
