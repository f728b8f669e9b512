apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: kata
handler: kata-qemu-runtime-rs
overhead:
  podFixed: {cpu: 250m, memory: 320Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: builder
  namespace: ci
spec:
  replicas: 3
  selector:
    matchLabels: {app: builder}
  template:
    metadata:
      labels: {app: builder}
    spec:
      runtimeClassName: kata
      containers:
        - name: build
          image: registry.example/builder:1
          resources:
            limits: {cpu: "2", memory: 4Gi}
