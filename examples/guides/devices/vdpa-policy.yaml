apiVersion: vmfit.io/v1alpha1
kind: OverheadPolicy
metadata:
  name: vdpa
spec:
  devices: {bindingPlugin: vdpa}
  memory: {perVM: 1Gi}
  locksGuestMemory: PerDevice
