{{- if eq .Values.certificate.source "self" }}
# The replicas fill this in. The chart creates it so that they need no right to create Secrets, and
# leaves it empty so that neither an upgrade nor a GitOps tool replaces what they wrote.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "vmfit.webhook.secret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vmfit-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "vmfit.webhook.secret" . }}]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vmfit-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vmfit-webhook}
subjects:
  - {kind: ServiceAccount, name: vmfit-webhook, namespace: {{ .Release.Namespace | quote }}}
{{- else if eq .Values.certificate.source "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: vmfit-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
spec:
  secretName: {{ include "vmfit.webhook.secret" . }}
  dnsNames: [{{ include "vmfit.webhook.host" . }}]
  duration: {{ mul .Values.certificate.lifetimeDays 24 }}h
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{- .Values.certificate.issuerRef | default (dict "name" "vmfit-authority") | toYaml | nindent 4 }}
{{- if not .Values.certificate.issuerRef }}
---
# An authority that outlives the serving certificates, so that renewing one does not change the bundle.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: vmfit-authority
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
spec:
  ca: {secretName: vmfit-authority}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: vmfit-authority
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
spec:
  secretName: vmfit-authority
  isCA: true
  commonName: vmfit
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: vmfit-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: vmfit-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "vmfit.labels" (list . "webhook") | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
