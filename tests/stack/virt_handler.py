"""What virt-operator would create for virt-handler."""

from cluster.harness.kubevirt import NAMESPACE
from cluster.harness.objects import resource

from .nodes import KUBEVIRT_IMAGE

HOST_PATHS = {  # by the path in the container
    "/var/run/kubevirt-libvirt-runtimes": {}, "/var/run/kubevirt": {"mountPropagation": "Bidirectional"},
    "/var/run/kubevirt-private": {}, "/var/lib/kubelet": {"mountPropagation": "HostToContainer"},
    "/var/lib/kubevirt-node-labeller": {}, "/pods": {"from": "/var/lib/kubelet/pods"}}
CERTIFICATES = {  # the common name for each folder
    "clientcertificates": "client:virt-handler", "servercertificates": "node:virt-handler",
    "migrationservercertificates": "client:migration", "vsockclientcertificates": "client:vsock"}


def manifests(authority):
    yield resource("v1", "ConfigMap", "kubevirt-ca", NAMESPACE, data={"ca-bundle": authority.cert.read_text()})
    volumes, mounts = [], []
    for folder, name in CERTIFICATES.items():
        pair = authority.issue(f"kubevirt.io:system:{name}")
        yield resource("v1", "Secret", folder, NAMESPACE,
                       stringData={"tls.crt": pair.cert.read_text(), "tls.key": pair.key.read_text()})
        volumes.append({"name": folder, "secret": {"secretName": folder}})
        mounts.append({"name": folder, "mountPath": f"/etc/virt-handler/{folder}"})
    for number, (path, options) in enumerate(HOST_PATHS.items()):
        volumes.append({"name": f"host-{number}", "hostPath": {"path": options.get("from", path), "type": "DirectoryOrCreate"}})
        mounts.append({"name": f"host-{number}", "mountPath": path, "mountPropagation": options.get("mountPropagation")})
    volumes.append({"name": "podinfo", "downwardAPI": {"items": [{"path": "network-status", "fieldRef": {
        "fieldPath": "metadata.annotations['k8s.v1.cni.cncf.io/network-status']"}}]}})
    mounts.append({"name": "podinfo", "mountPath": "/etc/podinfo"})

    common = {"image": KUBEVIRT_IMAGE, "volumeMounts": mounts, "securityContext": {"privileged": True, "runAsUser": 0}}
    labels = {"kubevirt.io": "virt-handler"}
    fields = {"NODE_NAME": "spec.nodeName", "POD_IP": "status.podIP"}
    yield resource("apps/v1", "DaemonSet", "virt-handler", NAMESPACE, labels, spec={
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {
            "serviceAccountName": "kubevirt-handler", "hostPID": True, "volumes": volumes,
            "initContainers": [{**common, "name": "node-labeller", "command": ["node-labeller.sh"]}],
            "containers": [{
                **common, "name": "virt-handler",
                "command": ["virt-handler", "--port=8443", "--hostname-override=$(NODE_NAME)", "--pod-ip-address=$(POD_IP)"],
                "env": [{"name": "GOGC", "value": "400"},
                        *({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in fields.items())],
                "resources": {"requests": {"cpu": "10m", "memory": "325Mi"}}}]}}})
