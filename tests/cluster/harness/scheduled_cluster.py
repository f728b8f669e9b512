"""One small cluster after another in a real API server, with the real kube-scheduler to say where a pod can go."""

import collections
import contextlib
import itertools
import re
import threading
from dataclasses import dataclass

from .control_plane import ControlPlane
from .objects import pod, resource
from .process import eventually
from .scheduler import create_node, start_scheduler
from .scheduler_extender import PASSED, Extender

PATIENCE = 300  # seconds
MARKER = "harness-marker"  # a namespace, a node, a pod on it, and a label of both
CORDONED = "node(s) were unschedulable"


@dataclass
class Judgement:
    feasible: set
    removed: collections.Counter  # how many nodes, at least, for each of the scheduler's reasons
    message: str


@contextlib.contextmanager
def scheduled_cluster(folder, fixed):
    """`fixed` are the namespaces, volumes and classes of all clusters. The scheduler reads them before its first pod."""
    with ControlPlane(folder) as plane, Extender() as extender:
        plane.stop_controllers()  # the garbage collector would delete the pods, whose owners are not stored
        cluster = ScheduledCluster(plane, extender, fixed)
        try:
            yield cluster
        finally:
            cluster.stop_watching.set()


class ScheduledCluster:
    def __init__(self, plane, extender, fixed):
        self.plane, self._api, self._extender = plane, plane.api, extender
        self._serial, self._nodes, self._namespaces = itertools.count(), {}, set()
        self._answers, self._answered, self._settled = {}, threading.Condition(), False
        for item in fixed:
            if item["kind"] == "Namespace":
                plane.create_namespace(item["metadata"]["name"], item["metadata"].get("labels"))
            else:
                self._api.create(item)

        # The marker node has no topology label, so neither it nor its pod counts for any other pod's constraints.
        plane.create_namespace(MARKER)
        marker_node = create_node(self._api, resource("v1", "Node", MARKER, spec={"unschedulable": True},
                                                      status={"allocatable": {"pods": "2"}}))
        self._markers = [marker_node, self._api.create(pod(MARKER, name=MARKER, nodeName=MARKER))]
        self.stop_watching = self._api.watch("Pod", self._note_answer)
        self._scheduler = start_scheduler(plane, [extender.configuration])

    def load(self, nodes, pods):
        """Replaces all nodes and pods. Returns the pods as they are stored."""
        while self._namespaces:
            self._api.request("DELETE", self._api.path("Pod", namespace=self._namespaces.pop()), gracePeriodSeconds=0)
        former, self._nodes = self._nodes, {node["metadata"]["name"]: node for node in nodes}
        for name, node in former.items():
            if node != self._nodes.get(name):
                self._api.delete(node)
        for name, node in self._nodes.items():
            if node != former.get(name):
                create_node(self._api, node)
        self._settled = False
        return [self._store(each) for each in pods]

    def remove(self, item):
        self._api.delete(item, gracePeriodSeconds=0)
        self._settled = False

    def judge(self, pods):
        """A Judgement of each pod alone. None of them is bound."""
        self._settle()
        created = [self._create(self._renamed(each)) for each in pods]
        return [_judgement(self._answer(each)[1]) for each in created]

    def bind(self, item, choose=list):
        """The node that the pod is bound to, or None; it is deleted then. `choose` may narrow the feasible nodes."""
        self._settle()
        item = self._renamed(item)
        self._extender.choices[item["metadata"]["name"]] = choose
        node, _ = self._answer(self._create(item))
        self._extender.choices.clear()
        if not node:
            self._api.delete(item)
        return node

    def _create(self, item):
        self._namespaces.add(item["metadata"]["namespace"])
        return self._api.create(item)

    def _store(self, item):
        """The API server takes neither a phase nor a deletionTimestamp from a new pod."""
        metadata = {key: value for key, value in item["metadata"].items() if key != "deletionTimestamp"}
        stored = self._create({**item, "metadata": metadata})
        if item["status"]["phase"] in ("Succeeded", "Failed"):
            return self._api.patch(stored, {"status": item["status"]}, "status")
        if "deletionTimestamp" in item["metadata"]:
            self._api.delete(stored)  # it stays, since no kubelet confirms that it has stopped
            stored = self._api.get("Pod", metadata["name"], metadata["namespace"])
        return {**stored, "status": item["status"]}

    def _renamed(self, item):
        return {**item, "metadata": {**item["metadata"], "name": f"{item['metadata']['name']}-{next(self._serial)}"}}

    def _settle(self):
        """Waits until the scheduler's cache has every change so far.

        It reads nodes in order, and bound pods in order, so that is so once it has a later change of both."""
        if self._settled:
            return
        label = {MARKER: str(next(self._serial))}
        for marker in self._markers:
            self._api.patch(marker, {"metadata": {"labels": label}})
        beside = {"requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": {"matchLabels": label}, "topologyKey": MARKER}]}
        probe = pod(MARKER, nodeSelector=label, affinity={"podAffinity": beside}, tolerations=[{"operator": "Exists"}])

        def passes():
            created = self._api.create(self._renamed(probe))
            _, message = self._answer(created)
            self._api.delete(created)
            return PASSED + MARKER in message
        self._settled = eventually(passes, PATIENCE)

    def _note_answer(self, event):
        _, item = event
        node = item["spec"].get("nodeName")
        refusals = [each["message"] for each in item["status"].get("conditions", []) if each.get("reason") == "Unschedulable"]
        if node or refusals:
            with self._answered:
                self._answers.setdefault(item["metadata"]["uid"], (node, "".join(refusals)))
                self._answered.notify_all()

    def _answer(self, item):
        """The outcome of the scheduler's first attempt: a node, or why there is none."""
        uid = item["metadata"]["uid"]
        with self._answered:
            assert self._answered.wait_for(lambda: uid in self._answers, PATIENCE), self._scheduler.log.read_text()[-4000:]
            return self._answers[uid]


def _judgement(message):
    """Reads "0/3 nodes are available: 1 Insufficient cpu, 2 passed:n1. ..."."""
    listed = re.split(r"\.(?: |$)", message.partition(" available: ")[2])[0]
    counts = {reason: int(count) for count, reason in re.findall(r"(?:^|, )(\d+) (.*?)(?=, \d|$)", listed)}
    feasible = {reason.removeprefix(PASSED) for reason in counts if reason.startswith(PASSED)}
    removed = collections.Counter({reason: count for reason, count in counts.items() if not reason.startswith(PASSED)})
    # Leave the marker node out. Where its cordon did not remove it, any of the reasons may be its own.
    removed -= collections.Counter([CORDONED] if CORDONED in removed else list(removed))
    return Judgement(feasible - {MARKER}, removed, message)
