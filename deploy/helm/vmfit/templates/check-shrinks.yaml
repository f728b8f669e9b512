{{/*
Without resize.shrink, KubeVirt applies the shrinks that vmfit has refused. This Job names such VMs and fails, before
an uninstall and before an upgrade that leaves resize.shrink off. It is left out only where Helm can see that the
value is off already, so it is there under Argo CD too.
*/}}
{{- $installed := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "vmfit" }}
{{- $wasOn := dig "metadata" "annotations" "vmfit.io/in-place" "shrink" $installed | contains "shrink" }}
{{- if or .Values.resize.shrink $wasOn }}
{{ include "vmfit.hookJob" (dict "root" . "name" "check-shrinks" "hook" (ternary "pre-delete" "pre-upgrade" .Values.resize.shrink)
   "verbs" (list "get" "list") "args" (list "release-holds" "--check-shrinks") "retries" 1) }}
{{- end }}
