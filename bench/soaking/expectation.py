"""What a VM's numbers should be, by the docs and the harness's copy of KubeVirt's formula. vmfit is never asked."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from cluster.harness import launcher_pod, objects, virt_controller  # type: ignore[import]

MIB = 1 << 20
PER_VCPU = 6 * MIB
BOOT_GUEST, BOOT_SOCKETS = 2048 * MIB, 2
KINDS = {"burstable": {}, "guaranteed": objects.GUARANTEED, "passthrough": objects.WITH_GPU}
# The shares: a policy whose edits wait for the next start, one that is applied to running VMs, and the owner's.
AT_START, LIVE, BACKUP = "policy/at-start", "policy/live", "annotation/backup"
HOLD = "hold"

Numbers = dict[str, Any]


@dataclass
class Expectation:
    kind: str
    follows_live_policy: bool
    backup: int
    guest: int = BOOT_GUEST
    sockets: int = BOOT_SOCKETS
    given: dict[str, int] = field(default_factory=dict)  # the shares at the start
    for_sockets: int = 0  # what the first policy's share has grown by

    def possible_shares(self, at_start: Iterable[int], live: list[int]) -> list[dict[str, int]]:
        """At admission, if the two policies have had these values of `perVM` around that time."""
        return [{AT_START: first + PER_VCPU * BOOT_SOCKETS, BACKUP: self.backup,
                 **({LIVE: second} if self.follows_live_policy else {})} for first in at_start for second in live]

    def possible_growth(self, at_start: Iterable[int]) -> set[int]:
        """For the socket just added. A share does not grow beyond what the policy asks by then."""
        given = self.given.get(AT_START, 0)
        return {max(self.for_sockets, min(self.for_sockets + PER_VCPU, per_vm + PER_VCPU * self.sockets - given))
                for per_vm in at_start}

    def growth_in_full(self, at_start: Iterable[int]) -> set[int]:
        """What brings the first policy's share to all that it asks."""
        return {per_vm + PER_VCPU * self.sockets - self.given.get(AT_START, 0) for per_vm in at_start}

    def numbers(self, live: int) -> Numbers:
        """Once nothing is under way."""
        asked = {BACKUP: self.backup, LIVE: live if self.follows_live_policy else 0,
                 AT_START: self.given.get(AT_START, 0) + self.for_sockets}
        growth = {name: size - self.given.get(name, 0) for name, size in asked.items() if size > self.given.get(name, 0)}
        total = sum(self.given.values())
        compute = self._compute(total)
        for key in {"requests.memory", "limits.memory"} & set(compute):
            compute[key] += sum(growth.values())
        size = (self.guest, self.sockets)
        return {HOLD: None, "pending": [], "addedOverhead": total, "ledger.base": 0, "ledger.total": total,
                "ledger.shares": self.given, "ledger.growth": growth, "spec": size, "status": size, "domain": size,
                "pod": compute, "pod in force": compute, "cgroup": compute.get("limits.memory")}

    def _compute(self, added: int) -> Numbers:
        """What KubeVirt would give a new launcher."""
        spec = objects.vmi_spec(self.guest, self.sockets, **KINDS[self.kind])
        spec["domain"]["memory"]["reservedOverhead"] = {"addedOverhead": added}
        if self.kind == "guaranteed":
            sizes = {"memory": self.guest, "cpu": f"{2000 + 100 * (self.sockets - BOOT_SOCKETS)}m"}
            spec["domain"]["resources"] = {"requests": sizes, "limits": sizes}
        instance = {**objects.vmi("any"), "spec": spec}
        instance["metadata"]["uid"] = "any"
        return _flat(objects.resources_of(launcher_pod.launcher_of(instance), "compute"))


def ledger_of(instance: Any) -> Any:
    return json.loads(instance["metadata"].get("annotations", {}).get("vmfit.io/ledger", "{}"))


def hold_of(instance: Any) -> Any:
    return instance["metadata"].get("annotations", {}).get(virt_controller.HOLD)


def observed_numbers(instance: Any, pod: Any, domain_size: tuple[int, int], cgroup_limit: str) -> Numbers:
    ledger, domain, status = ledger_of(instance), instance["spec"]["domain"], instance["status"]
    return {
        HOLD: hold_of(instance),
        "pending": sorted({"HotMemoryChange", "HotVCPUChange"} & set(objects.conditions_of(instance))),
        "addedOverhead": int(objects.amount(domain["memory"].get("reservedOverhead", {}).get("addedOverhead", 0))),
        "ledger.base": ledger.get("base", 0), "ledger.total": ledger.get("total", 0),
        "ledger.shares": ledger.get("shares", {}), "ledger.growth": ledger.get("growth", {}),
        "spec": (int(objects.amount(domain["memory"]["guest"])), domain["cpu"]["sockets"]),
        "status": (int(objects.amount(status["memory"]["guestRequested"])), status["currentCPUTopology"]["sockets"]),
        "domain": domain_size,
        "pod": _flat(objects.resources_of(pod, "compute")),
        "pod in force": _flat(pod["status"]["containerStatuses"][0]["resources"]),
        "cgroup": None if cgroup_limit == "max" else int(cgroup_limit)}


def differences(expected: Numbers, observed: Numbers) -> dict[str, str]:
    return {key: f"{key} is {observed[key]}, not {value}" for key, value in expected.items() if observed[key] != value}


def _flat(resources: Any) -> Numbers:
    """Bytes and millicores."""
    return {f"{side}.{name}": int(objects.amount(value) * (1000 if name == "cpu" else 1))
            for side, values in resources.items() for name, value in values.items() if name in ("cpu", "memory")}
