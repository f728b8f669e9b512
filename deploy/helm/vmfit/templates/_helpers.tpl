{{/*
Names are fixed, because a cluster has room for one vmfit: two would both write the same field.
The label helpers take (list . "COMPONENT").
*/}}

{{- define "vmfit.selectorLabels" -}}
app.kubernetes.io/name: vmfit
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "vmfit.labels" -}}
{{- $root := index . 0 -}}
{{ include "vmfit.selectorLabels" . }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{- define "vmfit.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* Those of the image, between commas. scripts/release records those of its own image in Chart.yaml. */}}
{{- define "vmfit.architectures" -}}
{{- $released := .Chart.Annotations | default dict -}}
{{- if .Values.image.architectures -}}
{{ join "," .Values.image.architectures }}
{{- else if eq .Values.image.repository (index $released "vmfit.io/image" | default "") -}}
{{ index $released "vmfit.io/architectures" }}
{{- else -}}
amd64
{{- end }}
{{- end }}

{{/* CEL: two objects are equal but for some members. It takes (list BEFORE AFTER MEMBER...). */}}
{{- define "vmfit.cel.sameBut" -}}
{{- $before := index . 0 }}{{ $after := index . 1 }}{{ $members := slice . 2 | toJson -}}
{{ $before }}.all(key, key in {{ $members }} || key in {{ $after }}) &&
{{ $after }}.all(key, key in {{ $members }} || (key in {{ $before }} && {{ $after }}[key] == {{ $before }}[key]))
{{- end }}

{{/* The value of --in-place. */}}
{{- define "vmfit.inPlace" -}}
{{- with .Values.resize -}}
{{- if and .writeStatus (not (and .enabled $.Values.agent.enabled)) -}}
{{ fail "resize.writeStatus needs resize.enabled and agent.enabled" }}
{{- else if and .shrink (not .writeStatus) -}}
{{ fail "resize.shrink needs resize.writeStatus" }}
{{- else if and $.Values.rescue.enabled (not (and .enabled $.Values.agent.enabled (gt (int $.Values.agent.sampleSeconds) 0))) -}}
{{ fail "rescue.enabled needs resize.enabled, agent.enabled, and agent.sampleSeconds above 0" }}
{{- else if and $.Values.autoscale.enabled (not .shrink) -}}
{{ fail "autoscale.enabled needs resize.shrink" }}
{{- end -}}
{{ if .enabled }}overhead{{ end }}{{ if .writeStatus }},guest{{ end }}{{ if .shrink }},shrink{{ end }}
{{- end }}
{{- end }}

{{/*
A part's affinity, narrowed to the image's architectures. A node need match only one term, so each term gets them.
This and the next two take (list . VALUES-OF-A-PART).
*/}}
{{- define "vmfit.affinity" -}}
{{- $part := index . 1 -}}
{{- $architectures := include "vmfit.architectures" (index . 0) | splitList "," -}}
{{- with get ($part.nodeSelector | default dict) "kubernetes.io/arch" -}}
{{- if not (has . $architectures) -}}
{{ fail (printf "a nodeSelector asks for %s nodes, but image.architectures has only %s" . (join ", " $architectures)) }}
{{- end -}}
{{- end -}}
{{- $runsImage := dict "key" "kubernetes.io/arch" "operator" "In" "values" $architectures -}}
{{- $affinity := deepCopy ($part.affinity | default dict) -}}
{{- $nodeAffinity := $affinity.nodeAffinity | default dict -}}
{{- $required := $nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution | default dict -}}
{{- $terms := $required.nodeSelectorTerms | default (list dict) -}}
{{- range $terms -}}
{{- $_ := set . "matchExpressions" (append (.matchExpressions | default list) $runsImage) -}}
{{- end -}}
{{- $_ := set $nodeAffinity "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) -}}
{{ set $affinity "nodeAffinity" $nodeAffinity | toYaml }}
{{- end }}

{{/* What all pods share. */}}
{{- define "vmfit.podSpec" -}}
{{- $part := index . 1 -}}
enableServiceLinks: false
securityContext: {{- toYaml $part.podSecurityContext | nindent 2 }}
{{- with (index . 0).Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
affinity: {{- include "vmfit.affinity" . | nindent 2 }}
{{- range $key, $value := pick $part "priorityClassName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ $key }}: {{- toYaml $value | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "vmfit.container" -}}
{{- $root := index . 0 -}}
image: {{ include "vmfit.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
resources: {{- toYaml (index . 1).resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/*
The value of --in-place of the install that is being upgraded. Where that cannot be seen, as under Argo CD, all is
taken to have been on, so that no hook is left out.
*/}}
{{- define "vmfit.formerInPlace" -}}
{{- $installed := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "vmfit" -}}
{{ dig "metadata" "annotations" "vmfit.io/in-place" "overhead,guest,shrink" $installed }}
{{- end }}

{{- define "vmfit.agent.capabilities" -}}
{{- if .Values.resize.writeStatus -}}
[SYS_RESOURCE, SYS_PTRACE, DAC_OVERRIDE]
{{- else if gt (int .Values.agent.sampleSeconds) 0 -}}
[SYS_RESOURCE, SYS_PTRACE, DAC_READ_SEARCH]
{{- else -}}
[SYS_RESOURCE]
{{- end }}
{{- end }}

{{- define "vmfit.webhook.host" -}}
vmfit-webhook.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "vmfit.webhook.secret" -}}
{{- $names := dict "self" "vmfit-webhook-self-issued" "cert-manager" "vmfit-webhook-tls" -}}
{{ get $names .Values.certificate.source | default .Values.certificate.secretName }}
{{- end }}

{{/* What all webhooks share. The replicas add each one's secret path. Takes (list . "FAILURE POLICY"). */}}
{{- define "vmfit.webhook.common" -}}
{{- $root := index . 0 -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: {{ index . 1 }}
timeoutSeconds: {{ $root.Values.webhook.timeoutSeconds }}
{{- with $root.Values.webhook.namespaceSelector }}
namespaceSelector: {{- toYaml . | nindent 2 }}
{{- end }}
clientConfig:
  service: {name: vmfit-webhook, namespace: {{ $root.Release.Namespace | quote }}}
  {{- if eq $root.Values.certificate.source "secret" }}
  caBundle: {{ $root.Values.certificate.caBundle | b64enc }}
  {{- end }}
{{- end }}

{{/*
KubeVirt writes status many times in a VM's life, and a VMI has no status subresource.
Takes a list of annotations, with any of which every write counts.
*/}}
{{- define "vmfit.webhook.onlyRealChanges" -}}
matchConditions:
  - name: spec-or-annotations-changed
    expression: >-
      request.operation != 'UPDATE' ||
      {{- range . }}
      object.metadata.?{{ . }}.hasValue() ||
      {{- end }}
      object.?spec.orValue({}) != oldObject.?spec.orValue({}) ||
      object.metadata.?annotations.orValue({}) != oldObject.metadata.?annotations.orValue({})
{{- end }}

{{/*
CEL: the request is virt-controller's. KubeVirt's namespace differs between distributions, so the account is known by
its name and by a right in all namespaces, which a tenant cannot give to an account of the same name.
*/}}
{{- define "vmfit.cel.isVirtController" -}}
(request.userInfo.username.matches('^system:serviceaccount:[^:]+:kubevirt-controller$') &&
 authorizer.group('kubevirt.io').resource('virtualmachineinstances').check('update').allowed())
{{- end }}

{{- define "vmfit.cel.isLauncher" -}}
object.metadata.?labels[?'kubevirt.io'].orValue('') == 'virt-launcher'
{{- end }}

{{/* CEL: an attachment, export or import pod. CDI's own Deployments have the label of its import pods. */}}
{{- define "vmfit.cel.isHelperPod" -}}
(object.metadata.?labels[?'kubevirt.io'].orValue('') in ['hotplug-disk', 'virt-exporter'] ||
 object.metadata.?labels.?app.orValue('') == 'containerized-data-importer' &&
 !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'ReplicaSet'))
{{- end }}

{{/*
The start of a ValidatingAdmissionPolicy, with its binding before it. `spec` follows.
Takes (list . "NAME"), to which the binding's paramRef may be added.
*/}}
{{- define "vmfit.admissionPolicy" -}}
{{- $labels := include "vmfit.labels" (list (index . 0) "admission-policy") -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ index . 1 }}
  labels: {{- $labels | nindent 4 }}
spec:
  policyName: {{ index . 1 }}
  validationActions: [Deny]
  {{- range slice . 2 }}
  paramRef: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ index . 1 }}
  labels: {{- $labels | nindent 4 }}
{{- end }}
