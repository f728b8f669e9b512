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


def vmi_spec(guest="2Gi", sockets=2, **domain):
    return {"domain": {"cpu": {"sockets": sockets, "cores": 1, "threads": 1}, "memory": {"guest": guest},
                       "devices": {}, **domain}}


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
