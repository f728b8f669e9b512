{{/*
A hold that is left behind blocks a VM's hotplugs for good. This Job removes all of vmfit's once nothing takes
new ones: after an uninstall, and after an upgrade that leaves resize.writeStatus off. Argo CD renders the chart
without a cluster, so nothing here may depend on what is installed; and it knows post-delete only as the sole hook.
*/}}
{{- $hook := ternary "post-delete" "post-upgrade" .Values.resize.writeStatus }}
{{ include "vmfit.hookJob" (dict "root" . "name" "release-holds" "hook" $hook "verbs" (list "get" "list" "patch")
   "args" (list "release-holds") "retries" 4) }}
