{{/*
Without resize.shrink, KubeVirt applies the shrinks that vmfit has refused. This Job names such VMs and fails, before
an uninstall and before resize.shrink is switched off. It also runs before an upgrade of an install that lacks the
policy vmfit-guest-size, for there such a shrink would pass while the webhook is replaced.
*/}}
{{- $hook := "pre-delete" }}
{{- if not .Values.resize.shrink }}
{{- $hook = include "vmfit.formerInPlace" . | contains "shrink" | ternary "pre-upgrade,pre-rollback" "pre-rollback" }}
{{- else if lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "vmfit" }}
{{- $guarded := lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" "vmfit-guest-size" }}
{{- if and (not $guarded) (include "vmfit.formerInPlace" . | contains "shrink") }}
{{- $hook = "pre-upgrade,pre-delete" }}
{{- end }}
{{- end }}
{{ include "vmfit.hookJob" (dict "root" . "name" "check-shrinks" "hook" $hook "verbs" (list "get" "list")
   "args" (list "release-holds" "--check-shrinks") "retries" 1) }}
