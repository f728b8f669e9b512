# What `kubectl get vm,killrecords,events -o yaml` could show after a kill, cut down to the fields that matter.
# The figures are an illustration.
apiVersion: v1
kind: List
items:
  - apiVersion: kubevirt.io/v1
    kind: VirtualMachine
    metadata: {name: reports, namespace: shop}
    spec:
      runStrategy: Always
      template:
        spec:
          domain:
            cpu: {sockets: 4}
            memory: {guest: 32Gi}
            resources:
              limits: {memory: 32Gi}
            devices: {}
    status: {printableStatus: Running, ready: true}
  - apiVersion: vmfit.io/v1alpha1
    kind: KillRecord
    metadata: {name: reports, namespace: shop}
    spec:
      vm: reports
      count: 2
      firstTime: "2026-03-01T02:14:07Z"
      last:
        time: "2026-03-08T02:11:52Z"
        node: node-3
        pod: virt-launcher-reports-x7k2p
        container: compute
        limit: Container
        containerLimitBytes: 34733031424
        guestBytes: 34359738368
        earlierSample: {ageSeconds: 359000, guestBytes: 19327352832, anonymousBytes: 213909504, tmpfsBytes: 1048576,
                        pageTablesBytes: 77594624, kernelBytes: 23068672, helpersBytes: 18874368}
        lastSample: {ageSeconds: 21, guestBytes: 34225520640, anonymousBytes: 226492416, tmpfsBytes: 1048576,
                     pageTablesBytes: 136314880, kernelBytes: 28311552, helpersBytes: 18874368}
  - apiVersion: v1
    kind: Event
    metadata: {name: reports.18a2, namespace: shop}
    involvedObject: {kind: VirtualMachineInstance, name: reports, namespace: shop}
    type: Warning
    reason: Stopped
    message: The VirtualMachineInstance crashed.
    lastTimestamp: "2026-03-08T02:11:55Z"
