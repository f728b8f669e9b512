# RBAC cannot limit a patch to some fields. With more than the paths and the bundle, the webhook's token could
# have any object of the cluster sent to any server.
{{ include "vmfit.admissionPolicy" (list . "vmfit-webhook") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        resourceNames: [vmfit]
        operations: [UPDATE]
  matchConditions:
    - name: by-the-webhook
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:vmfit-webhook'
  variables:
    {{- range $name, $object := dict "before" "oldObject" "after" "object" }}
    - name: {{ $name }}
      expression: >-
        dyn({{ $object }}).webhooks.map(each, [
          each.?name, each.?rules, each.?matchConditions, each.?matchPolicy, each.?namespaceSelector,
          each.?objectSelector, each.?failurePolicy, each.?timeoutSeconds, each.?reinvocationPolicy,
          each.?sideEffects, each.?admissionReviewVersions, each.clientConfig.?service.?namespace,
          each.clientConfig.?service.?name, each.clientConfig.?service.?port,
          each.clientConfig.?url.optMap(text, dyn(url(text).getHost()))])
    {{- end }}
  validations:
    - expression: >-
        variables.after == variables.before &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?annotations == oldObject.metadata.?annotations
      reason: Forbidden
      message: vmfit's webhook may change only the paths and the caBundle of its configurations
