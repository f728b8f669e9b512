"""Manifests that many tests need. The pods follow what KubeVirt 1.9.0 renders."""

from fractions import Fraction

IMAGE = "registry.example/kubevirt/virt-launcher:v1.9.0"


def resource(api_version, kind, name, namespace=None, labels=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": api_version, "kind": kind,
            "metadata": {key: value for key, value in metadata.items() if value}, **fields}


def limit_range(namespace, name="limits", **item):
    """One item, of type Container unless it says otherwise."""
    return resource("v1", "LimitRange", name, namespace, spec={"limits": [{"type": "Container", **item}]})


def policy(name, **spec):
    return resource("vmfit.io/v1alpha1", "OverheadPolicy", name, spec=spec)


def vmi_spec(guest="2Gi", sockets=2, devices=None, **domain):
    """With masquerade, since a VM that lists no interface gets a bridge and cannot migrate."""
    devices = {"interfaces": [{"name": "default", "masquerade": {}}], **(devices or {})}
    return {"domain": {"cpu": {"sockets": sockets, "cores": 1, "threads": 1}, "memory": {"guest": guest},
                       "devices": devices, **domain},
            "networks": [{"name": "default", "pod": {}}]}


def vmi(namespace, name="db", annotations=None, **spec):
    return resource("kubevirt.io/v1", "VirtualMachineInstance", name, namespace, annotations=annotations,
                    spec=vmi_spec(**spec))


def vm(namespace, name="db", run_strategy="Halted", **spec):
    return resource("kubevirt.io/v1", "VirtualMachine", name, namespace,
                    spec={"runStrategy": run_strategy, "template": {"spec": vmi_spec(**spec)}})


def container(name, requests=None, limits=None, **fields):
    return {"name": name, "image": IMAGE, "resources": {"requests": requests or {}, "limits": limits or {}},
            **fields}


def pod(namespace, containers=None, labels=None, name="pod", **spec):
    return resource("v1", "Pod", name, namespace, labels,
                    spec={"containers": containers or [container("main")], **spec})


def attachment_pod(namespace):
    """What virt-controller creates to hotplug a volume."""
    disk = container("hotplug-disk", {"cpu": "10m", "memory": "2M"}, {"cpu": "100m", "memory": "80M"})
    return pod(namespace, [disk], {"kubevirt.io": "hotplug-disk"}, "hp-volume")


def resources_of(item, name):
    """Of the container with this name."""
    containers = item["spec"]["containers"] + item["spec"].get("initContainers", [])
    return next(each["resources"] for each in containers if each["name"] == name)


def amount(quantity):
    """Bytes, or CPUs."""
    text = str(quantity)
    digits = text.rstrip("mkKMGTi")
    scale = {"": 1000, "m": 1, "k": 10**6, "M": 10**9, "G": 10**12, "T": 10**15,
             "Ki": 1000 << 10, "Mi": 1000 << 20, "Gi": 1000 << 30, "Ti": 1000 << 40}[text[len(digits):]]
    return Fraction(digits) * scale / 1000


def quantity(size):
    """Bytes, as Kubernetes writes them."""
    units = [("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10), ("", 1), ("m", Fraction(1, 1000))]
    return next(f"{size // scale}{unit}" for unit, scale in units if size % scale == 0)


def vcpus_of(topology):
    return topology.get("sockets", 1) * topology.get("cores", 1) * topology.get("threads", 1)


def owner(item):
    return {"apiVersion": item["apiVersion"], "kind": item["kind"], "name": item["metadata"]["name"],
            "uid": item["metadata"]["uid"], "controller": True, "blockOwnerDeletion": True}


def conditions_of(item):
    """Their statuses, by type."""
    return {each["type"]: each["status"] for each in item.get("status", {}).get("conditions") or []}


def condition(kind, status="True", **fields):
    return {"type": kind, "status": status, "lastProbeTime": None, "lastTransitionTime": None, **fields}


def conditions_without(item, *kinds):
    return [each for each in item.get("status", {}).get("conditions") or [] if each["type"] not in kinds]


def instancetype(namespace, name, guest, vcpus):
    return resource("instancetype.kubevirt.io/v1beta1", "VirtualMachineInstancetype", name, namespace,
                    spec={"cpu": {"guest": vcpus}, "memory": {"guest": guest}})


def vm_of_instancetype(namespace, name):
    item = vm(namespace)
    item["spec"]["instancetype"] = {"kind": "VirtualMachineInstancetype", "name": name}
    domain = item["spec"]["template"]["spec"]["domain"]
    del domain["cpu"], domain["memory"]
    return item


# Kinds of VM, as arguments for `vm`. For the last, KubeVirt must be configured with GPUS_PERMITTED.
GUARANTEED = {"resources": dict.fromkeys(["requests", "limits"], {"cpu": "2", "memory": "2Gi"})}
DEDICATED = {"cpu": {"sockets": 2, "cores": 1, "threads": 1, "dedicatedCpuPlacement": True}}
HUGEPAGES = {"memory": {"guest": "2Gi", "hugepages": {"pageSize": "2Mi"}}}
WITH_GPU = {"devices": {"gpus": [{"name": "gpu", "deviceName": "example.com/gpu"}]}}
GPUS_PERMITTED = {"permittedHostDevices": {
    "pciHostDevices": [{"pciVendorSelector": "10DE:1EB8", "resourceName": "example.com/gpu"}]}}
