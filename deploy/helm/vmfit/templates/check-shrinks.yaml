{{/*
Without resize.shrink, KubeVirt applies the shrinks that vmfit has refused. This Job names such VMs and fails, before
an uninstall and before resize.shrink is switched off.
*/}}
{{- $hook := "pre-delete" }}
{{- if not .Values.resize.shrink }}
{{- $hook = include "vmfit.formerInPlace" . | contains "shrink" | ternary "pre-upgrade,pre-rollback" "pre-rollback" }}
{{- end }}
{{ include "vmfit.hookJob" (dict "root" . "name" "check-shrinks" "hook" $hook "verbs" (list "get" "list")
   "args" (list "release-holds" "--check-shrinks") "retries" 1) }}
