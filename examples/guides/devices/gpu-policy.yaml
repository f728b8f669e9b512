# yaml-language-server: $schema=../../../schemas/overheadpolicy.schema.json
apiVersion: vmfit.io/v1alpha1
kind: OverheadPolicy
metadata:
  name: gpu
spec:
  devices: {gpu: example.com/gpu}
  memory: {perDevice: 256Mi}
