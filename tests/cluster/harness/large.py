"""Objects of a large cluster, at the size that they have in a real one."""

import hashlib
import re
from pathlib import Path

from .objects import limit_range, resource

# How many labels of each family virt-handler and Node Feature Discovery give a recent x86-64 server.
FAMILIES = {"cpu-feature.node.kubevirt.io": 110, "cpu-model.node.kubevirt.io": 25, "cpu-model-migration.node.kubevirt.io": 25,
            "host-model-required-features.node.kubevirt.io": 20, "hyperv.node.kubevirt.io": 15,
            "machine-type.node.kubevirt.io": 15, "feature.node.kubernetes.io": 40}


def node(number):
    """With 258 labels and the 50 images that a kubelet reports. The API server adds the managed fields."""
    name = f"worker-{number:05}.rack-{number // 40}.example.com"
    labels = {f"{family}/trait-{index + number % 7}": "true" for family, count in FAMILIES.items() for index in range(count)}
    labels.update({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
                   "kubevirt.io/schedulable": "true", "cpumanager": "false", "example.com/serial": f"SN{number:012}",
                   "topology.kubernetes.io/zone": f"zone-{number % 3}", "example.com/rack": str(number // 40)})
    amounts = {"cpu": "128", "memory": f"{527_000_000 + number}Ki", "pods": "250", "ephemeral-storage": "1800Gi",
               "hugepages-1Gi": "0", "hugepages-2Mi": "0",
               **{f"devices.kubevirt.io/{device}": "1k" for device in ("kvm", "tun", "vhost-net")}}
    images = [{"names": [f"registry.example/team/image-{index}@sha256:{hashlib.sha256(b'%d' % index).hexdigest()}",
                         f"registry.example/team/image-{index}:v1.{index}.0"], "sizeBytes": 10_000_000 * (index + 1)}
              for index in range(50)]
    conditions = [{"type": kind, "status": str(kind == "Ready"), "reason": f"Kubelet{kind}", "message": "as the kubelet posts it"}
                  for kind in ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")]
    return resource("v1", "Node", name, labels=labels,
                    status={"capacity": amounts, "allocatable": amounts, "images": images, "conditions": conditions})


def strict_range(namespace, number):
    """Each differs from the others. All refuse a launcher of 2Gi, and its helpers until they are fitted."""
    return limit_range(namespace, f"range-{number}", min={"memory": f"{70_000 + number}Ki"},
                       max={"memory": f"{1024 * 1024 + number}Ki"}, maxLimitRequestRatio={"cpu": f"{2000 + number}m"})


def peak_mebibytes(process):
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) / 1024
