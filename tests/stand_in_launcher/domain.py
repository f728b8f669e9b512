"""What the back ends share. Sizes are in bytes."""

import dataclasses
from typing import Optional

BLOCK = 2 << 20


class Refusal(Exception):
    pass


@dataclasses.dataclass
class Domain:
    boot: int
    max_guest: Optional[int]
    vcpus: int
    max_vcpus: int
    state: str = "Running"
    statistics_period: int = 10
    # Of the virtio-mem device, which the first memory call attaches.
    size: Optional[int] = None
    requested: int = 0
    current: int = 0

    def as_kubevirt_shows_it(self, uid):
        def kib(size):
            return {"Value": size >> 10, "Unit": "KiB"}

        target = self.size and {"Size": kib(self.size), "Requested": kib(self.requested), "Current": kib(self.current)}
        return {"Status": {"Status": self.state}, "Spec": {
            "Metadata": {"KubeVirt": {"UID": uid}},
            "Memory": kib(self.boot + (self.size or 0)),
            "CurrentMemory": kib(self.boot + self.current),
            "MaxMemory": self.max_guest and kib(self.max_guest),
            "Devices": {"Memory": target and {"Target": target},
                        "Ballooning": {"Stats": {"Period": self.statistics_period}}},
            "VCPU": {"CPUs": self.max_vcpus},
            "VCPUs": {"VCPU": [{"ID": n, "Enabled": "yes" if n < self.vcpus else "no"} for n in range(self.max_vcpus)]}}}
