{{- if .Values.resize.writeStatus }}
# The webhook corrects both of these writes of virt-controller's. While it is away they wait, and are tried again.
{{ include "vmfit.admissionPolicy" (list . "vmfit-guest-size") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- with .Values.webhook.namespaceSelector }}
    namespaceSelector: {{- toYaml . | nindent 6 }}
    {{- end }}
    resourceRules:
      - apiGroups: [kubevirt.io]
        apiVersions: [v1]
        resources: [virtualmachineinstances]
        operations: [UPDATE]
  matchConditions:
    - name: guest-changes
      expression: >-
        [object, oldObject].all(vmi, vmi.spec.domain.?memory.?guest.hasValue()) &&
        object.spec.domain.memory.guest != oldObject.spec.domain.memory.guest
  variables:
    - name: leftToKubeVirt
      expression: namespaceObject.metadata.?labels[?'vmfit.io/resize'].orValue('') == 'false'
    - name: guest
      expression: quantity(string(object.spec.domain.memory.guest))
    - name: change
      expression: variables.guest.sub(quantity(string(oldObject.spec.domain.memory.guest)))
  validations:
    {{- if .Values.resize.shrink }}
    # The controller records a smaller size in the status, with this hold, once the guest has given the memory back.
    - expression: >-
        variables.leftToKubeVirt || !variables.change.isLessThan(quantity('0')) ||
        (oldObject.metadata.?annotations[?'kubevirt.io/testWorkloadUpdateMigrationAbortion'].orValue('') == 'vmfit-adopt' &&
         !variables.guest.isLessThan(quantity(string(oldObject.status.memory.guestRequested))))
      reason: Forbidden
      message: >-
        a running guest loses memory only after vmfit has checked that it can spare it, and vmfit's webhook is away
    {{- else }}
    # In the same write, the webhook has the ledger keep the guest's present size in the migration's target.
    - expression: >-
        variables.leftToKubeVirt || !variables.change.isLessThan(quantity('0')) || has(object.spec.domain.memory.hugepages) ||
        !variables.guest.add(int('0' + object.metadata.?annotations[?'vmfit.io/ledger'].orValue('').find('"guest":[0-9]{1,18}').find('[0-9]+')))
          .isLessThan(quantity(string(oldObject.?status.?memory.?guestRequested.orValue('0'))))
      reason: Forbidden
      message: >-
        the guest would be moved into a pod that is too small for it, and vmfit's webhook, which enlarges that, is away
    {{- end }}
    # virt-controller counts from `guestCurrent`, which lags behind a resize.
    - expression: >-
        variables.leftToKubeVirt ||
        [[oldObject.spec.domain.?resources.?requests.?memory, object.spec.domain.?resources.?requests.?memory],
         [oldObject.spec.domain.?resources.?limits.?memory, object.spec.domain.?resources.?limits.?memory]]
        .filter(pair, pair[0].hasValue() && pair[1].hasValue())
        .map(pair, pair.map(size, quantity(string(size.value()))))
        .all(pair, pair[1].sub(pair[0]).compareTo(variables.change) == 0 || pair[1].compareTo(variables.guest) == 0)
      reason: Forbidden
      message: >-
        the VMI's memory request or limit would not move with its guest, and vmfit's webhook, which corrects that, is away
---
# A guest has more memory than its VMI's spec for a moment as it grows in place, and while KubeVirt shrinks it.
{{ include "vmfit.admissionPolicy" (list . "vmfit-growing-guests") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- with .Values.webhook.namespaceSelector }}
    namespaceSelector: {{- toYaml . | nindent 6 }}
    {{- end }}
    objectSelector:
      matchExpressions: [{key: kubevirt.io/migrationJobUID, operator: Exists}]
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  validations:
    - expression: >-
        !object.metadata.?annotations[?'vmfit.io/ledger'].orValue('').contains('"guest":') ||
        'vmfit.io/ledger-applied' in object.metadata.annotations
      reason: Forbidden
      message: this pod would be too small for a guest that is changing its size, and vmfit's webhook, which enlarges it, is away
{{- end }}
