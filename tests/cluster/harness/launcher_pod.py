"""The stand-in's idea of a launcher of KubeVirt 1.9.0. test_harness.py holds it to the real one."""

import math
from fractions import Fraction

from .objects import amount, container, owner, pod, vcpus_of

MIB = 1 << 20


def passes_devices_through(spec):
    devices = spec["domain"].get("devices", {})
    return bool(devices.get("gpus") or devices.get("hostDevices"))


def launcher_of(instance, limited=(), overcommit=100):
    """`limited` names the resources on whose limits the namespace has a quota."""
    metadata, domain = instance["metadata"], instance["spec"]["domain"]
    requests, limits = ({name: amount(value) for name, value in domain.get("resources", {}).get(side, {}).items()}
                        for side in ("requests", "limits"))
    vcpus, guest = vcpus_of(domain["cpu"]), amount(domain["memory"]["guest"])
    dedicated = domain["cpu"].get("dedicatedCpuPlacement", False)
    guaranteed = dedicated or (requests == limits and set(limits) == {"cpu", "memory"})
    overhead = ((260 + 8 * vcpus + 100 * guaranteed + 1024 * passes_devices_through(instance["spec"])) * MIB +
                math.ceil(requests.get("memory", 0) / 1000) * 1000 // 512 +
                amount(domain["memory"].get("reservedOverhead", {}).get("addedOverhead", 0)))

    requests.setdefault("cpu", Fraction(vcpus, 10))
    requests.setdefault("memory", guest * 100 // overcommit)
    if pages := domain["memory"].get("hugepages"):
        requests["hugepages-" + pages["pageSize"]] = limits["hugepages-" + pages["pageSize"]] = guest
        requests["memory"] = 0
    requests["memory"] += overhead
    if "memory" in limits:
        limits["memory"] += overhead
    if dedicated:
        requests["cpu"] = vcpus
        limits.update(cpu=vcpus, memory=requests["memory"])
    automatic = {"cpu": vcpus, "memory": 2 * requests["memory"]}
    limits = {**{name: automatic[name] for name in limited}, **limits}

    compute = container("compute", {**_quantities(requests), "ephemeral-storage": "50M"}, _quantities(limits))
    most = {"cpu": "15m", "memory": "60M"}
    console = container("guest-console-log", most if guaranteed else {"cpu": "5m", "memory": "35M"}, most,
                        restartPolicy="Always")
    sidecars = [console] if domain.get("devices", {}).get("logSerialConsole", True) else []
    launcher = pod(metadata["namespace"], [compute], initContainers=sidecars, restartPolicy="Never")
    launcher["metadata"] = {
        "generateName": f"virt-launcher-{metadata['name']}-", "namespace": metadata["namespace"],
        "labels": {**metadata.get("labels", {}), "kubevirt.io": "virt-launcher",
                   "kubevirt.io/created-by": metadata["uid"], "vm.kubevirt.io/name": metadata["name"]},
        "annotations": {**{key: value for key, value in metadata.get("annotations", {}).items()
                           if not key.startswith("kubectl.kubernetes.io/")},
                        "kubevirt.io/domain": metadata["name"], "kubevirt.io/memory-overhead-bytes": str(overhead)},
        "ownerReferences": [owner(instance)]}
    return launcher


def _quantities(amounts):
    return {name: f"{value * 1000}m" if name == "cpu" or value % 1 else str(value) for name, value in amounts.items()}
