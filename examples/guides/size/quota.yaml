apiVersion: v1
kind: ResourceQuota
metadata:
  name: budget
  namespace: analytics
spec:
  hard:
    requests.memory: 64Gi
