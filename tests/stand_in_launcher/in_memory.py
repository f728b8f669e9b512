"""A domain that is only numbers."""

import dataclasses
import json
import time
from pathlib import Path

from .domain import BLOCK, Domain, Refusal


@dataclasses.dataclass
class Behaviour:
    """Read from a file at each call, so a test can change it at any time."""

    driver: bool = True  # virtio_mem. Without it the guest neither takes memory nor gives it back
    used: int = 256 << 20  # what the guest says that it uses; 0 for a guest with no balloon driver
    hidden: int = 0  # what its kernel has set aside at boot, which no figure of the guest's includes
    frozen: bool = False  # the guest hangs, so QEMU repeats its last statistics
    busy: int = 0  # vCPUs that never rest
    statistics_period: int = 10  # seconds between the times that it is asked
    keeps: int = 0  # a shrink stalls at this size
    refusal: str = ""  # the answer to every change
    ignores: bool = False  # changes are accepted, and not made
    hangs: bool = False  # calls wait until this is cleared


class InMemory:
    def __init__(self, folder):
        """`folder` holds behaviour.json and domain.json. The second is kept up to date."""
        self._behaviour, self._file = Path(folder, "behaviour.json"), Path(folder, "domain.json")
        self._domain = Domain(**json.loads(self._file.read_text()))
        self._statistics, self._vcpu_time, self._last_asked = None, 0, time.monotonic_ns()

    def describe(self):
        behaviour, domain = self._behave(), self._domain
        domain.statistics_period = behaviour.statistics_period
        if behaviour.driver:
            domain.current = max(domain.requested, min(domain.current, behaviour.keeps - domain.boot))
        draft = self._file.with_suffix(".new")
        draft.write_text(json.dumps(dataclasses.asdict(domain)))
        draft.replace(self._file)
        return domain

    def guest_memory(self):
        behaviour = self._behave()
        available = self._domain.boot + self._domain.current - behaviour.hidden
        if not behaviour.frozen:
            self._statistics = (available, max(available - behaviour.used, 0), time.monotonic_ns()) if behaviour.used else None
        return self._statistics

    def vcpu_nanoseconds(self):
        before, self._last_asked = self._last_asked, time.monotonic_ns()
        self._vcpu_time += (self._last_asked - before) * min(self._behave().busy, self._domain.vcpus)
        return [self._vcpu_time]

    def set_memory(self, size, requested):
        domain = self._changeable()
        if domain.boot + size > (domain.max_guest or 0):
            raise Refusal("the domain has no room for the memory device")
        if not 0 <= requested <= (domain.size or size) or requested % BLOCK:
            raise Refusal("the requested size does not fit the memory device")
        domain.size, domain.requested = domain.size or size, requested

    def set_vcpus(self, count):
        domain = self._changeable()
        if count > domain.max_vcpus:
            raise Refusal("more vCPUs than the domain allows")
        domain.vcpus = count

    def _changeable(self):
        behaviour = self._behave()
        if behaviour.refusal:
            raise Refusal(behaviour.refusal)
        return dataclasses.replace(self._domain) if behaviour.ignores else self._domain

    def _behave(self):
        while (behaviour := Behaviour(**json.loads(self._behaviour.read_text()))).hangs:
            time.sleep(0.05)
        return behaviour
