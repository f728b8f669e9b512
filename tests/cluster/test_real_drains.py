"""The verdicts of `vmfit can-drain`, tried: the real kube-scheduler binds each target pod, in random orders.

The test plays the eviction, virt-controller and the pods' owners. VMFIT_CLUSTERS says how many clusters, and VMFIT_SEED
chooses others.
"""

import collections
import json
import random

import pytest

from cluster.harness.scheduled_cluster import scheduled_cluster
from scheduling import SEED, cluster_count
from scheduling.drain_cases import NAMESPACE, DrainCase
from scheduling.objects import as_stream, bound, launcher, resource

CLUSTERS = cluster_count(12)


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with scheduled_cluster(tmp_path_factory.mktemp("drains"), [resource("v1", "Namespace", NAMESPACE)]) as cluster:
        yield cluster


def answer_of(plane, *arguments):
    done = plane.vmfit(*arguments, "-o", "json")
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


class Pods:
    """Those of one cluster. The launchers are as `explain` predicts them."""

    def __init__(self, explained):
        self._explained = {item["name"]: item for item in explained}

    def new(self, resident, migrating=False):
        if resident.is_vm:
            return launcher(self._explained[resident.name], migrating)
        [pod] = resident.objects
        return {**pod, "spec": {**pod["spec"], "nodeName": None}, "status": {}}

    def running(self, resident):
        return bound(self.new(resident), resident.node)


def ends(scheduler, pods, outage, dice, choose):
    """Makes moves until every VM has left, or no pod that waits can be bound."""
    scheduler.load(outage.nodes, [pods.running(each) for each in outage.staying])
    waiting = list(outage.moves)
    while any(move.needed for move in waiting):
        dice.shuffle(waiting)
        move = next((each for each in waiting if scheduler.bind(pods.new(each.resident, each.migrates), choose)), None)
        if not move:
            return False
        waiting.remove(move)
        if move.migrates:
            scheduler.remove(pods.running(move.resident))
    return True


def verdicts(plane, case, file):
    """For each outage: its description, itself and vmfit's verdict."""
    for node in answer_of(plane, "can-drain", "-f", file)["nodes"]:
        yield f"draining {node['name']}", case.drain([node["name"]]), node["verdict"]
    [verdict] = {node["verdict"] for node in answer_of(plane, "can-drain", *case.together, "-f", file)["nodes"]}
    yield f"draining {case.together}", case.drain(case.together), verdict
    node = answer_of(plane, "can-drain", "--lose", "1", "-f", file)["nodes"][0]
    yield f"losing {node['name']}", case.lose([node["name"]]), node["verdict"]


def test_a_drain_ends_if_it_is_called_drains_and_never_if_it_is_called_stuck(scheduler, tmp_path):
    plane, tried, disagreements = scheduler.plane, collections.Counter(), []
    for number in range(CLUSTERS):
        case, file, dice = DrainCase(number), tmp_path / f"cluster-{number}.yaml", random.Random(f"{SEED}/orders/{number}")
        file.write_text(as_stream(case.objects()))
        pods = Pods(answer_of(plane, "explain", "-f", file)["items"])
        file.write_text(as_stream(case.objects() + [pods.running(each) for each in case.residents if each.is_vm]))

        # The scheduler's own scores prefer the emptiest node, but the verdict is about any feasible one.
        choices = {"the scheduler's": list, "random": lambda nodes: [dice.choice(nodes)]}
        for what, outage, verdict in verdicts(plane, case, file):
            assert verdict != "undecided", f"{file}: {what}"
            # The scheduler has no say in a drain that a VM refuses, or that moves no VM.
            if verdict == "order-dependent" or outage.blocked or not any(move.needed for move in outage.moves):
                continue
            tried[verdict] += 1
            disagreements += [f"{file}: {what} is called {verdict}, but is not with {name} choice of nodes"
                              for name, choose in choices.items()
                              if ends(scheduler, pods, outage, dice, choose) != (verdict == "drains")]

    print(f"seed {SEED}: {dict(tried)}")
    assert not disagreements, f"{len(disagreements)} in all:\n" + "\n".join(disagreements[:20])
    assert min(tried["drains"], tried["stuck"]) >= CLUSTERS // 2
