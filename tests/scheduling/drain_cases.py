"""Small, crowded clusters of running VMs and pods, and what a drain or a failure does to each of them."""

from dataclasses import dataclass

from . import SEED
from .constraints import Dice
from .objects import (CORDON, GI, HOSTNAME, KUBEVIRT, MI, REQUIRED, ZONE, bound, handler_labels, name_of, node, owned_by,
                      resource, running_vm, vmi_spec)

NAMESPACE = "tenant"
APPS = ["db", "web", "cache"]
UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}


@dataclass
class Resident:
    """A running VM or pod."""

    name: str
    node: str
    labels: dict
    rules: dict  # its selector, affinity, tolerations and spread
    objects: list
    is_vm: bool
    evicted: str  # what a drain does to it: migrates, blocks, stops or stays
    returns: bool  # whether an owner starts it again elsewhere


@dataclass
class Move:
    resident: Resident
    migrates: bool  # its source pod stays until it has moved
    needed: bool


@dataclass
class Outage:
    """The cluster just after some nodes were closed, and what may happen next."""

    nodes: list
    staying: list  # the sources of migrations are among them
    moves: list
    blocked: bool  # by a VM that must migrate and cannot


class DrainCase:
    def __init__(self, number):
        self._dice = dice = Dice(f"{SEED}/drains/{number}")
        self._strictness = dice.choice([0.1, 0.5, 1])  # in some clusters only the sizes matter
        self.names = [f"n{index}" for index in range(dice.randint(3, 5))]
        self.residents, self.nodes = [], []
        for name in self.names:
            self._used = 0
            self.residents += [self._vm(f"{name}-vm{index}", name) for index in range(dice.choice([0, 1, 2, 2, 3]))]
            self.residents += [self._pod(f"{name}-pod{index}", name) for index in range(dice.choice([0, 0, 1, 1, 2]))]
            self.nodes.append(self._node(name))
        self.together = sorted(dice.sample(self.names, 2))

    def objects(self):
        return [KUBEVIRT, *self.nodes, *(each for resident in self.residents for each in resident.objects)]

    def drain(self, closed):
        leaving = [each for each in self.residents if each.node in closed]
        moves = [Move(each, migrates=each.evicted == "migrates", needed=each.evicted == "migrates") for each in leaving
                 if each.evicted == "migrates" or (each.evicted == "stops" and each.returns)]
        return Outage(self._tainted(closed, CORDON, unschedulable=True),
                      [each for each in self.residents if each.node not in closed or each.evicted != "stops"],
                      moves, any(each.evicted == "blocks" for each in leaving))

    def lose(self, closed):
        moves = [Move(each, migrates=False, needed=each.is_vm) for each in self.residents if each.node in closed and each.returns]
        return Outage(self._tainted(closed, UNREACHABLE), [each for each in self.residents if each.node not in closed],
                      moves, False)

    def _tainted(self, closed, taint, **spec):
        return [{**each, "spec": {"taints": [*each["spec"]["taints"], taint], **spec}} if name_of(each) in closed else each
                for each in self.nodes]

    def _node(self, name):
        dice = self._dice
        labels = {ZONE: dice.choice("aabbc"), "disk": dice.choice(["ssd", "ssd", "hdd"]), **handler_labels(["EPYC"], ["aes"])}
        taints = [{"key": "pool", "value": "batch", "effect": "NoSchedule"}] * dice.chance(0.1)
        allocatable = {"memory": str(self._used + dice.choice([1, 3, 4, 5, 6, 7, 9, 12]) * GI),
                       **dice.labels({"cpu": ["2", "3"], "pods": ["5", "6"]}, 0.2)}
        return node(name, labels, allocatable, taints=taints)

    def _rules(self, app):
        """Bound pods need not satisfy them, as after a change of labels."""
        dice, weight = self._dice, self._strictness

        def term(keys, own):
            return {REQUIRED: [{"labelSelector": {"matchLabels": {"app": app if dice.chance(own) else dice.choice(APPS)}},
                                "topologyKey": dice.choice(keys)}]}

        def spread(_):
            return [{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": dice.choice([HOSTNAME, ZONE]),
                     "maxSkew": dice.choice([1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule",
                     **dice.labels({"nodeTaintsPolicy": ["Honor"]}, 0.3)}]

        affinity = dice.fields(podAntiAffinity=(0.3 * weight, lambda _: term([HOSTNAME, HOSTNAME, ZONE], 0.6)),
                               podAffinity=(0.15 * weight, lambda _: term([HOSTNAME, ZONE, ZONE], 0.2)))
        return {**({"affinity": affinity} if affinity else {}), **dice.fields(
            nodeSelector=(0.2 * weight, lambda _: dice.choice([{"disk": "ssd"}, {ZONE: "a"}])),
            tolerations=(0.5, lambda _: [{"key": "pool", "operator": "Exists"}]),
            topologySpreadConstraints=(0.25 * weight, spread))}

    def _vm(self, name, home):
        dice = self._dice
        app, guest, bridged = dice.choice(APPS), dice.choice([1, 1, 2, 2, 3, 4]), dice.chance(0.06)
        strategy = dice.choices(["LiveMigrate", "LiveMigrateIfPossible", "None"], [5, 3, 2])[0]
        run_strategy = dice.choices(["Always", "RerunOnFailure", "Manual", None], [6, 2, 1, 1])[0]
        rules, labels = self._rules(app), {"app": app}
        spec = vmi_spec(f"{guest}Gi", {"sockets": dice.choice([1, 2, 8]), "model": "EPYC"}, "bridge" if bridged else "masquerade",
                        evictionStrategy=strategy, **rules)
        evicted = "stops" if strategy == "None" else "migrates"
        if bridged:
            evicted = "blocks" if strategy == "LiveMigrate" else "stops"
        self._used += guest * GI + 400 * MI
        return Resident(name, home, labels, rules, running_vm(NAMESPACE, name, labels, spec, home, run_strategy), True, evicted,
                        run_strategy in ("Always", "RerunOnFailure"))

    def _pod(self, name, home):
        dice = self._dice
        app, memory = dice.choice(APPS), dice.choice([1, 1, 2, 3]) * GI
        owner = dice.choices(["ReplicaSet", "StatefulSet", "DaemonSet", "Node", None], [4, 1, 2, 1, 1])[0]
        rules, labels = self._rules(app), {"app": app}
        metadata = {"labels": labels, **(owned_by("apps/v1", owner, name) if owner else {})}
        if owner == "Node":
            metadata |= {**owned_by("v1", "Node", home), "annotations": {"kubernetes.io/config.mirror": "hash"}}
        pod = resource("v1", "Pod", name, NAMESPACE, metadata, spec={**rules, "containers": [
            {"name": "app", "image": "app", "resources": {"requests": {"cpu": "250m", "memory": str(memory)}}}]})
        self._used += memory
        return Resident(name, home, labels, rules, [bound(pod, home)], False,
                        "stays" if owner in ("DaemonSet", "Node") else "stops", owner in ("ReplicaSet", "StatefulSet"))
