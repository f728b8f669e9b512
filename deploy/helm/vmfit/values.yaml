# docs/install.md explains these values; values.schema.json checks them.

image:
  # Where you pushed the image that scripts/image makes. A release's chart names the release's image.
  repository: localhost/vmfit
  # The chart's appVersion where empty. A digest, such as sha256:…, wins over the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Those that the image has, such as [amd64, arm64]. No pod of vmfit's goes to a node of another. Where empty,
  # they are those of the release's own image if `repository` names that, and otherwise amd64.
  architectures: []
imagePullSecrets: []

# debug, info, warning or error. At debug, the webhook logs every decision.
logLevel: info

# What tenants may add to a VM's overhead themselves: allow, forbid, or a cap such as 2Gi.
tenantOverhead: allow
# Change helper containers by the least amount that satisfies the namespace's LimitRanges.
fitHelpers: true

webhook:
  replicas: 2
  # Ignore: while vmfit is down, VMs start as on stock KubeVirt. Fail: they wait for it.
  failurePolicy: Ignore
  timeoutSeconds: 5
  # Namespaces whose objects reach the webhook; all where empty.
  namespaceSelector: {}
  # How long a replica goes on serving after SIGTERM, while its Service forgets it.
  drainSeconds: 5
  port: 8443
  statusPort: 8080
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 256Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
  podLabels: {}
  # Without runAsUser, the pods run as the image's user 65532, or as the one that OpenShift assigns.
  podSecurityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}

certificate:
  # self: the webhook issues and renews its own. cert-manager: a Certificate. secret: yours.
  source: self
  lifetimeDays: 90
  # For cert-manager. Where empty, the chart adds a private authority.
  issuerRef: {}
  # For secret: a kubernetes.io/tls Secret for vmfit-webhook.NAMESPACE.svc, and its authority in PEM.
  secretName: ""
  caBundle: ""

# docs/resize.md explains these.
resize:
  # Runs the controller. By itself it changes only the overhead of running VMs.
  enabled: false
  # Change the memory and vCPUs of running guests in place. Needs agent.enabled; read docs/security.md first.
  writeStatus: false
  # Take memory away too, where the guest does not use it.
  shrink: false
  # How long to wait for the kubelet, for the agent, and for the guest.
  deferredSeconds: 120
  agentSeconds: 30
  guestSeconds: 120
  replicas: 2
  statusPort: 8080
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
  podLabels: {}
  podSecurityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}

# docs/rescue.md explains these.
rescue:
  # Grow the pod of a VM that is running out of memory, if it or its namespace is labelled vmfit.io/rescue=true.
  # Needs resize.enabled and agent.enabled.
  enabled: false
  # The room under which a VM gets a step, and the usual step.
  threshold: 32Mi
  step: 128Mi
  # The most that rescues give to one VM, and to each of its helper containers.
  cap: 1Gi
  helperCap: 256Mi
  # Growth that has not slowed for this long is a leak, and gets no more.
  leakSeconds: 3600
  # How long a container may stay above its limit on memory that the agent has lent it.
  loanSeconds: 300

# docs/autoscale.md explains these.
autoscale:
  # Resize the VMs that are annotated vmfit.io/autoscale, by what their guests use. Needs resize.shrink.
  enabled: false
  # A guest's peak counts half as much after this long. Lower values give memory back sooner.
  halfLifeSeconds: 129600
  # How long all vCPUs must be busy before a socket is added.
  loadSeconds: 600
  # Refuse a growth after which a node's VMs could not all restart elsewhere, if they could before.
  keepSpareNode: true

# docs/agent.md explains these.
agent:
  # Its pods use the node's process namespace, so the release's namespace must allow privileged pods.
  enabled: false
  # How long a VM's start waits for the agent. KubeVirt's launcher gives up after 240 s at the earliest.
  gateSeconds: 60
  # The gate runs in each VM's namespace, without imagePullSecrets. If `image` needs those, name here a copy
  # of it that every node can pull.
  gateImage: ""
  # 0 measures nothing, and takes two of the agent's three capabilities away.
  sampleSeconds: 60
  # The kubelet's cgroupRoot. kind uses /kubelet.
  kubeletCgroupRoot: /
  statusPort: 8080
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}
  priorityClassName: system-node-critical
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  affinity: {}
  podAnnotations: {}
  podLabels: {}
  podSecurityContext:
    # Kubernetes gives capabilities to root only.
    runAsUser: 0
    seccompProfile: {type: RuntimeDefault}
    # SELinux keeps an ordinary container from the processes of all others.
    seLinuxOptions: {type: spc_t}

# docs/monitoring.md explains these. `labels` are those by which your Prometheus or Grafana selects the object.
monitoring:
  # This and the rules need the Prometheus operator's CRDs.
  podMonitor:
    enabled: false
    intervalSeconds: 30
    labels: {}
  rules:
    enabled: false
    # Names of alerts to leave out.
    disabled: []
    labels: {}
  dashboard:
    enabled: false
    # The release's where empty.
    namespace: ""
    labels: {grafana_dashboard: "1"}
