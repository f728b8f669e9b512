"""Builders of nodes, VMs and pods. The nodes are complete, because vmfit is lenient with those written by hand."""

import json
import uuid

MI, GI = 2**20, 2**30
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}

KUBEVIRT = {"apiVersion": "kubevirt.io/v1", "kind": "KubeVirt", "metadata": {"name": "kubevirt", "namespace": "kubevirt"},
            "spec": {"configuration": {}}, "status": {"observedKubeVirtVersion": "v1.9.0"}}


def resource(api_version, kind, name, namespace=None, metadata=None, **fields):
    place = {"namespace": namespace} if namespace else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **place, **(metadata or {})}, **fields}


def name_of(item):
    return item["metadata"]["name"]


def as_stream(objects):
    return "".join(f"---\n{json.dumps(each)}\n" for each in objects)


def handler_labels(models, features):
    """What virt-handler puts on a node that runs these CPU models, the last of which is its own."""
    families = {"cpu-model": models, "cpu-model-migration": models, "host-model-cpu": models[-1:],
                "cpu-feature": features, "host-model-required-features": features[-1:], "cpu-vendor": ["AMD"],
                "machine-type": ["q35"], "hyperv": ["synic"]}
    return {f"{family}.node.kubevirt.io/{name}": "true" for family, names in families.items() for name in names}


def node(name, labels, allocatable, **spec):
    labels = {HOSTNAME: name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "kubevirt.io/schedulable": "true",
              **labels}
    allocatable = {"cpu": "64", "pods": "110", "ephemeral-storage": "100Gi",
                   **{f"devices.kubevirt.io/{each}": "1k" for each in ("kvm", "tun", "vhost-net")}, **allocatable}
    return resource("v1", "Node", name, metadata={"labels": labels}, spec=spec, status={
        "capacity": allocatable, "allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]})


def uid_of(kind, name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{kind}/{name}"))


def owned_by(api_version, kind, name):
    return {"ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid_of(kind, name),
                                 "controller": True}]}


def vmi_spec(guest, cpu, binding="masquerade", **fields):
    return {"domain": {"cpu": cpu, "memory": {"guest": guest}, "devices": {"interfaces": [{"name": "default", binding: {}}]}},
            "networks": [{"name": "default", "pod": {}}], **fields}


def vm(namespace, name, labels, spec, run_strategy="Always", **fields):
    return resource("kubevirt.io/v1", "VirtualMachine", name, namespace, {"uid": uid_of("VirtualMachine", name)},
                    spec={"runStrategy": run_strategy, "template": {"metadata": {"labels": labels}, "spec": spec}}, **fields)


def running_vm(namespace, name, labels, spec, node_name, run_strategy):
    """The VM and its VMI. Without a run strategy, only a VMI."""
    migratable = "masquerade" in spec["domain"]["devices"]["interfaces"][0]
    metadata = {"labels": labels, "uid": uid_of("VirtualMachineInstance", name),
                **(owned_by("kubevirt.io/v1", "VirtualMachine", name) if run_strategy else {})}
    instance = resource("kubevirt.io/v1", "VirtualMachineInstance", name, namespace, metadata, spec=spec, status={
        "phase": "Running", "nodeName": node_name,
        "conditions": [{"type": "Ready", "status": "True"}, {"type": "LiveMigratable", "status": str(migratable)}]})
    status = {"created": True, "ready": True, "printableStatus": "Running"}
    return [vm(namespace, name, labels, spec, run_strategy, status=status), instance] if run_strategy else [instance]


def bound(pod, node_name, phase="Running"):
    return {**pod, "spec": {**pod["spec"], "nodeName": node_name}, "status": {"phase": phase}}


def launcher(explained, migrating=False, claims=()):
    """The pod that `vmfit explain` predicts for a VM, or the target of its migration."""
    name, predicted = explained["name"], explained["migrationTarget"] if migrating else explained
    spec = {key: value for key, value in predicted["placement"].items() if value and key != "labels"}
    for each in predicted["containers"]:
        resources = {side: _quantities({**each[side], **each.get("devices", {})}) for side in ("requests", "limits")}
        spec.setdefault("containers" if each["role"] == "app" else "initContainers", []).append({
            "name": each["name"], "image": "launcher", "resources": resources,
            **({"restartPolicy": "Always"} if each["role"] == "sidecar" else {})})
    metadata = {"labels": {**predicted["placement"]["labels"], "kubevirt.io/created-by": uid_of("VirtualMachineInstance", name)},
                "annotations": {"kubevirt.io/domain": name}, **owned_by("kubevirt.io/v1", "VirtualMachineInstance", name)}
    return resource("v1", "Pod", f"virt-launcher-{name}", explained["namespace"], metadata,
                    spec={**spec, "volumes": volumes(claims)})


def volumes(claims):
    return [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]


def _quantities(amounts):
    return dict(("cpu", f"{amount}m") if name == "cpuMilli" else (name, str(amount)) for name, amount in amounts.items())
