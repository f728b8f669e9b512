"""Starts and migrates VMs under the real virt-controller, and keeps its pods as they were before they were bound."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from scheduling.launcher_answers import REFUSAL, Line, fixed_uid, trimmed
from scheduling.launcher_cases import NAMESPACE
from scheduling.objects import name_of, vm, vmi_spec

from .kubelet import StandInKubelet
from .kubevirt import NAMESPACE as KUBEVIRT_NAMESPACE
from .kubevirt import minimal_definition, submit
from .objects import condition, conditions_without, resource
from .process import eventually
from .reconciler import Reconciler
from .running import Host
from .virt_handler import StandInHandler

PATIENCE = 300  # seconds
RESOLVED_TYPES = {"q35": "pc-q35-rhel9.6.0", "virt": "virt-rhel9.6.0", "s390-ccw-virtio": "s390-ccw-virtio-rhel9.6.0"}
# The last target of each VM stays pending, and so holds its slot.
UNLIMITED = {"parallelMigrationsPerCluster": 100, "parallelOutboundMigrationsPerNode": 100}


@dataclass
class Journey:
    """One VM's way along its route. The stand-ins know it as `view.machine`."""

    name: str
    route: list
    pods: dict = field(default_factory=dict)  # by uid, the oldest first
    last_refusal: Exception | None = None
    refused: bool = False  # by the API server or virt-api
    namespace = NAMESPACE
    kubelet = None
    start_stalls = migration_stalls = report_lags = False


class PermissiveHandler(StandInHandler):
    """Resolves the machine type, as libvirt does. It calls every VMI migratable, so that each has a target to compare."""

    def _start(self, instance, launcher):
        super()._start(instance, launcher)
        written = instance["spec"]["domain"]["machine"]["type"]
        instance["status"].update(machine={"type": RESOLVED_TYPES.get(written, written)},
                                  conditions=[*conditions_without(instance, "LiveMigratable"), condition("LiveMigratable")])
        return True


class LauncherRecorder:
    def __init__(self, control_plane, kubevirt):
        self._api, self._kubevirt, self.release = control_plane.api, kubevirt, kubevirt.version.removeprefix("v")
        self._api.define(minimal_definition("k8s.cni.cncf.io", "v1", "NetworkAttachmentDefinition",
                                            plural="network-attachment-definitions"))
        control_plane.create_namespace(NAMESPACE)

    def record(self, cluster):
        """The Line of a generated cluster, and then those of its VMs."""
        cases = cluster.cases()
        created = [self._api.create(each) for each in cluster.objects()]
        nodes = [name_of(each) for each in created if each["kind"] == "Node"]
        self._reconciler = Reconciler(
            self._api, [self._bind, StandInKubelet(self._api, Host()), PermissiveHandler(self._api, Host(), nodes)], NAMESPACE, 1)
        try:
            shared = {"kubevirt": self._configure(cluster)}
            if cluster.has_resident:
                self._start(Journey("resident", ["unschedulable"]), [vm(NAMESPACE, "resident", {}, vmi_spec("1Gi", {}))])
                shared["resident"] = self._api.get("VirtualMachineInstance", "resident", NAMESPACE)
            journeys = [Journey(case.name, self._route_of(case)) for case in cases]
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(self._start, journeys, [case.objects for case in cases]))
                shared["kubevirt-later"] = self._configure(replace(cluster, **cluster.later))
                recordings = list(pool.map(self._travel, journeys))
        finally:
            self._clear(created + [each for case in cases for each in case.objects])
        claims = [each for each in created if each["kind"] == "PersistentVolumeClaim"]
        return [Line(cluster.name, cluster.objects(), {self.release: _repeatable(shared, claims)}),
                *(Line(case.name, case.objects, {self.release: _repeatable(recording, claims)})
                  for case, recording in zip(cases, recordings))]

    def _route_of(self, case):
        """The older releases make no target for a host-model VM whose node does not tell its model."""
        return ["n0"] if case.route in (["unlabelled"], ["arm"]) and self._kubevirt.series < (1, 6) else case.route

    def _configure(self, cluster):
        gates, developer = cluster.gates, dict(cluster.developer)
        if self._kubevirt.series < (1, 8):
            gates = [*gates, "MultiArchitecture"]
            developer.pop("disabledFeatureGates", None)
        self._kubevirt.configure(gates, developerConfiguration=developer, migrations=UNLIMITED, **cluster.configuration)
        item = self._api.patch(resource("kubevirt.io/v1", "KubeVirt", "kubevirt", KUBEVIRT_NAMESPACE),
                               {"status": {"defaultArchitecture": cluster.architectures[0]}}, "status")
        time.sleep(2)  # neither program shows when it has seen the change
        return item

    def _bind(self, view):
        journey = view.machine
        for pod in view.launchers():
            uid = pod["metadata"]["uid"]
            journey.pods.setdefault(uid, pod)
            step = list(journey.pods).index(uid)
            if step < len(journey.route) and not pod["spec"].get("nodeName"):
                binding = resource("v1", "Binding", name_of(pod), target={"kind": "Node", "name": journey.route[step]})
                self._api.request("POST", self._api.path("Pod", name_of(pod), NAMESPACE) + "/binding", binding)
                return self._api.get("Pod", name_of(pod), NAMESPACE)
        return None

    def _wait(self, journey, check):
        try:
            return eventually(check, PATIENCE)
        except AssertionError as error:
            events = {each["message"] for each in self._api.list("Event", NAMESPACE, fieldSelector="type=Warning")}
            raise AssertionError(f"{journey.name}: {events} {journey.last_refusal} {self._reconciler.faults[:1]}") from error

    def _running_on(self, journey, node):
        instance = self._api.find("VirtualMachineInstance", journey.name, NAMESPACE) or {}
        status = instance.get("status", {})
        return status.get("phase") == "Running" and status["nodeName"] == node and instance

    def _start(self, journey, objects):
        self._reconciler.follow(journey)
        for each in objects:
            # What a release does not know of a preference is dropped, since one preference serves many releases.
            if submit(self._api, each, "Ignore" if each["kind"] == "VirtualMachinePreference" else "Strict"):
                journey.refused = True
                return
        self._wait(journey, lambda: self._running_on(journey, journey.route[0]))

    def _travel(self, journey):
        if journey.refused:
            return {"refused": REFUSAL}
        [launcher] = journey.pods.values()
        recording = {"launcher": launcher, "vm": self._api.get("VirtualMachine", journey.name, NAMESPACE)}
        source, migration = launcher, None
        for step, node in enumerate(journey.route, 1):
            if migration:
                self._wait(journey, lambda: self._has_succeeded(migration))
            recording[f"vmi-{step}"] = self._wait(journey, lambda: self._running_on(journey, node))
            recording[f"source-{step}"] = self._api.get("Pod", name_of(source), NAMESPACE)
            migration = self._api.create(resource("kubevirt.io/v1", "VirtualMachineInstanceMigration", f"{journey.name}-{step}",
                                                  NAMESPACE, spec={"vmiName": journey.name}))
            [source] = self._wait(journey, lambda: list(journey.pods.values())[step:])
            recording[f"target-{step}"] = source
        return recording

    def _has_succeeded(self, migration):
        return self._api.get(migration["kind"], name_of(migration), NAMESPACE).get("status", {}).get("phase") == "Succeeded"

    def _clear(self, objects):
        try:
            for each in self._api.list("VirtualMachine", NAMESPACE):
                self._api.delete(each)
            eventually(lambda: not self._api.list("VirtualMachineInstance", NAMESPACE), PATIENCE)
        finally:
            self._reconciler.stop()
        for each in objects:
            if each["kind"] == "PersistentVolumeClaim":
                self._api.patch(each, {"metadata": {"finalizers": None}})  # their controller does not run
            self._api.delete(each)


def _repeatable(recording, claims):
    """Trimmed, and with uids that are the same in every run."""
    text = json.dumps({name: trimmed(item) for name, item in recording.items()})
    for item in [*recording.values(), *claims]:
        for each in [{**item["metadata"], "kind": item["kind"]}, *item["metadata"].get("ownerReferences", [])]:
            text = text.replace(each["uid"], fixed_uid(each["kind"], each["name"]))
    return json.loads(text)
