{{- if eq .Values.webhook.failurePolicy "Fail" }}
# failurePolicy=Fail for Kata pods. A webhook's match conditions cannot see whether a pod's RuntimeClass asks for a
# remedy, and a policy can. The webhook gives every pod of such a class the annotation.
{{ include "vmfit.admissionPolicy" (list . "vmfit-kata" (dict "selector" dict "parameterNotFoundAction" "Allow")) }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: node.k8s.io/v1, kind: RuntimeClass}
  matchConstraints:
    {{- with .Values.webhook.namespaceSelector }}
    namespaceSelector: {{- toYaml . | nindent 6 }}
    {{- end }}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  matchConditions:
    - name: its-class-asks-for-a-remedy
      expression: >-
        object.spec.?runtimeClassName.orValue('') == params.metadata.name &&
        params.metadata.?annotations[?'vmfit.io/kata'].orValue('') != 'false' &&
        (params.metadata.?annotations[?'vmfit.io/kata-remedies'].orValue('').matches('[a-z]') ||
         params.metadata.?annotations[?'vmfit.io/kata-pass-overhead'].orValue('') == 'true')
    - name: is-not-kubevirts
      expression: >-
        !({{ include "vmfit.cel.isLauncher" . }} ||
        {{- include "vmfit.cel.isHelperPod" . | nindent 10 }})
  validations:
    - expression: object.metadata.?annotations[?'vmfit.io/kata-remedy'].hasValue()
      reason: Forbidden
      message: >-
        the pod's RuntimeClass asks for a remedy, and vmfit's webhook did not answer or could not size the pod.
        With webhook.failurePolicy=Fail, such a pod waits for it.
{{- end }}
