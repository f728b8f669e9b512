# What `kubectl get events -o yaml` could show of a VM that stays off, cut down to the fields that matter.
apiVersion: v1
kind: Event
metadata: {name: db.18a1, namespace: shop}
involvedObject: {kind: VirtualMachineInstance, name: db, namespace: shop}
type: Warning
reason: FailedCreate
count: 14
lastTimestamp: "2026-03-08T09:30:41Z"
message: >-
  Error creating pod: pods "virt-launcher-db-9qv4d" is forbidden: exceeded quota: budget,
  requested: requests.memory=17576627904, used: requests.memory=36Gi, limited: requests.memory=48Gi
