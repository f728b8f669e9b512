apiVersion: v1
kind: Pod
metadata:
  name: build
  namespace: ci
spec:
  runtimeClassName: kata-qemu
  containers:
    - name: build
      image: registry.example/builder:1
      resources:
        limits: {cpu: "2", memory: 6Gi}
