apiVersion: v1
kind: ServiceAccount
metadata:
  name: vmfit-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vmfit-webhook
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, limitranges, resourcequotas, nodes]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [kubevirt.io]
    resources: [kubevirts]
    verbs: [list, watch]
  - apiGroups: [instancetype.kubevirt.io]
    resources:
      - virtualmachineinstancetypes
      - virtualmachineclusterinstancetypes
      - virtualmachinepreferences
      - virtualmachineclusterpreferences
    verbs: [list, watch]
  - apiGroups: [cdi.kubevirt.io]
    resources: [cdiconfigs]
    verbs: [list, watch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions]
    verbs: [list, watch]
  - apiGroups: [vmfit.io]
    resources: [overheadpolicies]
    verbs: [list, watch]
  # To find the VMs that started while it was away, and to release holds while no controller does.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [list{{ if .Values.resize.writeStatus }}, patch{{ end }}]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstancereplicasets]
    verbs: [get]
  - apiGroups: [pool.kubevirt.io]
    resources: [virtualmachinepools]
    verbs: [get]
  # The policy vmfit-webhook limits this to the paths and the bundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [vmfit]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: vmfit-webhook
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vmfit-webhook}
subjects:
  - {kind: ServiceAccount, name: vmfit-webhook, namespace: {{ .Release.Namespace | quote }}}
