"""The churn that is no owner's: edits of the policies, and the comings and goings of the large fleet."""

import itertools
import math
import random
import time
from typing import Any

from cluster.harness import objects  # type: ignore[import]

from .expectation import MIB, PER_VCPU, hold_of, ledger_of
from .journal import Journal

NAMESPACE = "churned"
FOLLOWER = {"follows": "live"}
POLICY_EDIT_SECONDS = 30
CACHE_LAG_SECONDS = 10


class Policy:
    """An OverheadPolicy for the churned VMs, and each `perVM` that it has had."""

    def __init__(self, api: Any, journal: Journal, manifest: Any) -> None:
        self._api, self._journal, self._manifest = api, journal, manifest
        manifest["spec"]["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}}
        self._replaced: dict[int, float] = {}  # when each value last ceased to be in force
        self.value = 0
        self.edit(64 * MIB)

    def edit(self, value: int) -> None:
        self._replaced[value] = math.inf
        self._manifest["spec"].setdefault("memory", {})["perVM"] = objects.quantity(value)
        self._journal.insist(lambda: self._api.apply(self._manifest))
        if value != self.value:
            self._replaced[self.value], self.value = time.monotonic(), value

    def values_since(self, moment: float) -> list[int]:
        return [value for value, end in self._replaced.copy().items() if value and end + CACHE_LAG_SECONDS > moment]


class Administrator:
    def __init__(self, api: Any, kubevirt: Any, fleet: Any, journal: Journal, seed: int) -> None:
        self._api, self._kubevirt, self._fleet, self._journal = api, kubevirt, fleet, journal
        self._random = random.Random(f"{seed} administrator")
        self.at_start = Policy(api, journal, objects.policy("at-start", memory={"perVCPU": objects.quantity(PER_VCPU)}))
        live = objects.policy("live", selector={"matchLabels": FOLLOWER})
        live["metadata"]["annotations"] = {"vmfit.io/apply-to-running": "true"}
        self.live = Policy(api, journal, live)

    def run(self) -> None:
        policies = itertools.cycle([self.live, self.at_start])
        for second in itertools.count(1):
            if self._journal.ending.wait(1):
                return
            if second % POLICY_EDIT_SECONDS == 0:
                next(policies).edit(self._random.randrange(16, 256) * MIB)
                self._journal.count("policy edits")
            if self._fleet.instances:
                self._touch_one(second)
                self._replace_one(f"vm-late-{second}")

    def audit(self, followed: float) -> None:
        """At the end, of every VMI in the cluster. `followed` is how many the controller knows."""
        instances = self._api.list("VirtualMachineInstance")
        if followed != len(instances):
            self._journal.miss("numbers", f"the controller follows {followed:.0f} VMIs of {len(instances)}")
        recorded = {_name_of(record) for record in self._api.list("InstanceRecord")}
        for instance in instances:
            if hold_of(instance):
                self._journal.miss("holds", f"{_name_of(instance)} is held at the end")
            if instance["metadata"]["namespace"] != NAMESPACE and (ledger_of(instance) or _name_of(instance) in recorded):
                self._journal.miss("numbers", f"{_name_of(instance)} was changed, though nothing applies to it")

    def _touch_one(self, serial: int) -> None:
        instance = self._random.choice(self._fleet.instances)
        self._journal.insist(lambda: self._kubevirt.controller.patch(instance, {"status": {"reason": str(serial)}}))

    def _replace_one(self, name: str) -> None:
        index = self._random.randrange(len(self._fleet.instances))
        old = self._fleet.instances[index]["metadata"]
        self._journal.insist(lambda: self._fleet.delete(old["namespace"], old["name"]))
        self._fleet.instances[index] = self._journal.insist(lambda: self._fleet.create(old["namespace"], name))
        self._journal.count("VMs of the fleet replaced")


def _name_of(item: Any) -> str:
    return f"{item['metadata']['namespace']}/{item['metadata']['name']}"
