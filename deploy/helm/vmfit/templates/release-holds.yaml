{{/*
A hold that is left behind blocks a VM's hotplugs for good. This Job removes all of vmfit's once nothing takes new ones:
after an uninstall, and after resize.writeStatus is switched off. Argo CD knows post-delete only as the sole hook.
*/}}
{{- $hook := "post-delete" }}
{{- if not .Values.resize.writeStatus }}
{{- $hook = include "vmfit.formerInPlace" . | contains "guest" | ternary "post-upgrade,post-rollback" "post-rollback" }}
{{- end }}
{{ include "vmfit.hookJob" (dict "root" . "name" "release-holds" "hook" $hook "verbs" (list "get" "list" "patch")
   "args" (list "release-holds") "retries" 4) }}
