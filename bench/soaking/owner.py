"""An owner starts a VM, changes it several times and deletes it, over and over. Each change ends in an audit."""

import itertools
import random
import time
from collections.abc import Callable
from typing import Any

from cluster.harness import objects  # type: ignore[import]
from cluster.harness.api import FAILURES  # type: ignore[import]

from . import expectation
from .administrator import FOLLOWER, NAMESPACE, Administrator
from .expectation import AT_START, BOOT_GUEST, BOOT_SOCKETS, HOLD, MIB, Expectation, Numbers
from .journal import Journal

STEP = 256 * MIB
RETRY_SECONDS = 15
BACKUP_ANNOTATION = "overhead.vmfit.io/backup"
UNDISTURBED, IN_PLACE = "resizes with nothing in their way", "resizes with nothing in their way, in place"


class Miss(Exception):
    """The verdict, and the reason."""


class Owner:
    def __init__(self, name: str, nodes: Any, host: Any, administrator: Administrator, journal: Journal, seed: int) -> None:
        self._name, self._nodes, self._host, self._api = name, nodes, host, nodes.api
        self._administrator, self._journal, self._seed = administrator, journal, seed

    def run(self) -> None:
        """Leaves its last VM running."""
        for serial in itertools.count(1):
            name = f"{self._name}-{serial}"
            self._random = random.Random(f"{self._seed} {name}")
            self._machine = self._nodes.expect(NAMESPACE, name)
            try:
                self._start()
                for _ in range(self._random.randrange(4, 24)):
                    if not self._journal.ending.wait(self._random.uniform(0, 4)):
                        self._change()
                if self._journal.ending.is_set():
                    return self._audit()
            except Miss as miss:
                record = (self._journal.insist(self._machine.record) or {}).get("spec", {}).get("resize")
                self._journal.miss(miss.args[0], f"{name}: {miss.args[1]}\n       {self._expected}\n       its record: {record}")
            if self._journal.ending.is_set():
                return
            self._delete()

    def _start(self) -> None:
        kind = self._random.choice(list(expectation.KINDS))
        self._expected = expected = Expectation(kind, self._random.random() < 1 / 3, self._random.randrange(8, 64) * MIB)
        self._begin()
        self._started = self._since
        item = objects.vm(NAMESPACE, self._machine.name, "Always", **expectation.KINDS[kind])
        item["spec"]["template"]["metadata"] = {"labels": FOLLOWER if expected.follows_live_policy else {},
                                                "annotations": {BACKUP_ANNOTATION: objects.quantity(expected.backup)}}
        self._journal.insist(lambda: self._api.apply(item))
        self._journal.count("VMs started")
        self._await("its start", self._machine.is_running)

        shares = expectation.ledger_of(self._journal.insist(self._machine.instance)).get("shares", {})
        possible = expected.possible_shares(self._administrator.at_start.values_since(self._since),
                                            self._administrator.live.values_since(self._since))
        if not shares and self._webhook_was_away():
            self._journal.count("VMs started as on stock KubeVirt, the webhook away")
        elif shares not in possible:
            raise Miss("numbers", f"it was admitted with {shares}, not one of {possible}")
        expected.given = shares
        self._audit()

    def _change(self) -> None:
        expected = self._expected
        changes = [self._set_backup]
        if expected.guest + 2 * STEP <= 4 * BOOT_GUEST:
            changes += [self._grow, self._grow, self._grow_after_a_deferral]
            changes += [self._grow_on_a_full_node] * (expected.kind != "passthrough")
        changes += [self._shrink] * (expected.guest > BOOT_GUEST)
        changes += [self._add_socket] * (expected.sockets < 4 * BOOT_SOCKETS)
        self._begin()
        self._random.choice(changes)()

    def _set_backup(self) -> None:
        self._expected.backup = self._random.randrange(8, 512) * MIB
        annotations = {BACKUP_ANNOTATION: objects.quantity(self._expected.backup)}
        self._journal.insist(lambda: self._machine.patch({"spec": {"template": {"metadata": {"annotations": annotations}}}}))
        self._audit_resize("overhead changed")

    def _grow(self) -> None:
        self._ask_for(self._expected.guest + self._random.choice([STEP, 2 * STEP]))
        self._audit_resize("guests grown")

    def _shrink(self) -> None:
        self._ask_for(self._random.randrange(BOOT_GUEST, self._expected.guest, STEP))
        self._audit_resize("guests shrunk")

    def _add_socket(self) -> None:
        expected = self._expected
        expected.sockets += 1
        self._journal.insist(lambda: self._machine.edit(sockets=expected.sockets))
        self._await("the edit to reach the VMI",
                    lambda: self._machine.instance()["spec"]["domain"]["cpu"]["sockets"] == expected.sockets)
        growth = expectation.ledger_of(self._journal.insist(self._machine.instance)).get("growth", {}).get(AT_START, 0)
        possible = expected.possible_growth(self._administrator.at_start.values_since(self._since))
        if self._webhook_was_away():  # the audit then allows for what the controller makes up
            possible.add(expected.for_sockets)
        if self._journal.was_away(self._started, "webhook", "API server"):
            possible |= expected.growth_in_full(self._administrator.at_start.values_since(self._started))
        if growth not in possible:
            raise Miss("numbers", f"its share has grown by {growth} for its sockets, not by one of {possible}")
        expected.for_sockets = growth
        self._audit_resize("sockets added")

    def _grow_after_a_deferral(self) -> None:
        self._machine.kubelet = "Deferred"
        self._ask_for(self._expected.guest + STEP)
        time.sleep(self._random.uniform(1, 4))
        self._machine.kubelet = None
        self._audit_resize("guests grown after a deferral")

    def _grow_on_a_full_node(self) -> None:
        self._machine.kubelet, self._refused = self._random.choice(["Infeasible", "Deferred"]), True
        self._ask_for(self._expected.guest + STEP)
        self._await("a migration", lambda: self._machine.size()[0] == self._expected.guest)
        self._machine.kubelet = None
        before = self._pod_uid
        self._audit()
        if self._pod_uid == before:
            raise Miss("numbers", "the guest has grown in a pod that the kubelet would not grow")
        self._journal.count("guests handed over, for want of room")

    def _delete(self) -> None:
        """Also plays the garbage collector, which would cost more than all else here."""
        machine, insist = self._machine, self._journal.insist
        self._begin()
        insist(lambda: self._api.delete(objects.vm(NAMESPACE, machine.name)))
        self._await("its pods to go", lambda: not machine.pods())
        self._nodes.stand_back(machine)
        for item in [insist(machine.record), *insist(machine.migrations)]:
            if item:
                insist(lambda: self._api.delete(item))

    def _begin(self) -> None:
        self._since, self._refused = time.monotonic(), False

    def _ask_for(self, guest: int) -> None:
        self._expected.guest = guest
        self._journal.insist(lambda: self._machine.edit(objects.quantity(guest)))

    def _webhook_was_away(self) -> bool:
        return self._journal.was_away(self._since, "webhook", "API server")

    def _audit_resize(self, what: str) -> None:
        before = self._pod_uid
        self._audit()
        self._journal.count(what)
        if not self._journal.was_away(self._since):
            self._journal.count(UNDISTURBED)
            if self._pod_uid == before:
                self._journal.count(IN_PLACE)

    def _audit(self) -> None:
        """Returns once every number is right at the same time."""
        start = retried = unheld = time.monotonic()
        wrong = {"VM": "it cannot be read"}
        while wrong:
            if self._journal.is_overdue(start):
                raise Miss("holds" if HOLD in wrong else "numbers", "; ".join(wrong.values()))
            time.sleep(1)
            try:
                observed = self._observe()
                self._allow_for_a_share_that_was_made_up(observed["ledger.growth"].get(AT_START, 0))
                wrong = expectation.differences(self._expected.numbers(self._administrator.live.value), observed)
                if HOLD not in wrong:
                    unheld = time.monotonic()
                self._journal.lasted("hold", time.monotonic() - unheld)
                if wrong and time.monotonic() > retried + RETRY_SECONDS:
                    retried = time.monotonic()
                    self._retry_if_excused()
            except (*FAILURES, LookupError):
                pass  # the API server is away, or the VM is between two pods
        self._journal.count("audits")
        self._journal.lasted("wait for the right numbers", time.monotonic() - start)

    def _observe(self) -> Numbers:
        instance = self._machine.instance()
        pods = self._api.list("Pod", NAMESPACE, labelSelector=f"kubevirt.io/created-by={instance['metadata']['uid']}",
                              fieldSelector=f"status.phase=Running,spec.nodeName={instance['status']['nodeName']}")
        self._pod_uid: str = pods[0]["metadata"]["uid"]
        limit = (self._host.cgroup(pods[0]) / "memory.max").read_text().strip()
        return expectation.observed_numbers(instance, pods[0], self._host.launcher(pods[0]).size(), limit)

    def _retry_if_excused(self) -> None:
        """An attempt that has failed waits for its owner. Only an outage or the kubelet's refusal excuses it."""
        resize = (self._machine.record() or {}).get("spec", {}).get("resize", {})
        excused = self._refused or self._journal.was_away(self._since)
        if excused and resize.get("phase") in ("NeedsRestart", "Failed", "HandedOver"):
            self._machine.patch({"metadata": {"annotations": {"vmfit.io/retry": str(time.time())}}})
            self._journal.count(f"retried by the owner after {resize.get('reason')}")

    def _allow_for_a_share_that_was_made_up(self, growth: int) -> None:
        """The controller gives what the webhook has missed, unless the administrator edits the policy first."""
        expected = self._expected
        if growth == expected.for_sockets or not self._journal.was_away(self._started, "webhook", "API server"):
            return
        if growth in expected.growth_in_full(self._administrator.at_start.values_since(self._started)):
            expected.for_sockets = growth
            self._journal.count("shares made up for, the webhook away")

    def _await(self, what: str, check: Callable[[], Any]) -> None:
        start = time.monotonic()
        while not self._journal.is_overdue(start):
            time.sleep(1)
            try:
                if check():
                    return
            except FAILURES:
                pass
        instance = self._journal.insist(lambda: self._api.find("VirtualMachineInstance", self._machine.name, NAMESPACE))
        raise Miss("holds" if instance and expectation.hold_of(instance) else "numbers",
                   f"waited in vain for {what}; the last refusal of a stand-in was {self._machine.last_refusal}")
