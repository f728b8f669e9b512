"""Stand-ins for what virt-controller 1.9.0 does to a running VM. test_stock_hotplug.py holds them to the real one."""

import copy
import time

from .launcher_pod import launcher_of
from .objects import amount, condition, conditions_of, conditions_without, owner, quantity, resource, resources_of, vcpus_of

HOLD = "kubevirt.io/testWorkloadUpdateMigrationAbortion"
TARGET_REQUEST = "kubevirt.io/vmi-pod-memory-resource-requests"
WORKLOAD_UPDATE = "kubevirt.io/workloadUpdateMigration"
UPDATER_DELAY = 0.3  # seconds; the real one takes five


def instance_of(machine, spec):
    """With virt-api's defaults."""
    metadata, spec = machine["metadata"], copy.deepcopy(spec)
    cpu, memory = spec["domain"]["cpu"], spec["domain"]["memory"]
    memory.setdefault("maxGuest", quantity(4 * amount(memory["guest"])))
    cpu.setdefault("maxSockets", 4 * cpu["sockets"])
    return {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance", "spec": spec,
            "metadata": {**machine["spec"]["template"].get("metadata", {}), "name": metadata["name"],
                         "namespace": metadata["namespace"], "ownerReferences": [owner(machine)]}}


class StandInVirtController:
    """`render` turns a VMI into its pod, for a tier whose pods really run."""

    def __init__(self, kubevirt, render=None):
        self._kubevirt, self._api, self._render = kubevirt, kubevirt.controller, render or self._launcher_of
        self._started_from, self._waiting_since, self._instancetypes = {}, {}, {}

    def actors(self):
        return [self._keep_running, self._follow_pod, self._hotplug, self._mark_hotplug, self._update_workload,
                self._migrate]

    def _launcher_of(self, instance):
        quotas = self._api.list("ResourceQuota", instance["metadata"]["namespace"])
        limited = [name for name in ("cpu", "memory") if any(f"limits.{name}" in each["spec"]["hard"] for each in quotas)]
        developer = self._kubevirt.configuration["developerConfiguration"]
        return launcher_of(instance, limited, developer.get("memoryOvercommit", 100))

    def _expanded(self, machine):
        spec = copy.deepcopy(machine["spec"]["template"]["spec"])
        if matcher := machine["spec"].get("instancetype"):
            key = (matcher.get("kind", "VirtualMachineClusterInstancetype"), matcher["name"], machine["metadata"]["namespace"])
            if key not in self._instancetypes:
                found = self._api.get(*key)
                self._api.apply(resource("apps/v1", "ControllerRevision", matcher["name"], key[2], data=found, revision=0))
                self._instancetypes[key] = found["spec"]
            sizes = self._instancetypes[key]
            spec["domain"].update(cpu={"sockets": sizes["cpu"]["guest"], "cores": 1, "threads": 1},
                                  memory={"guest": sizes["memory"]["guest"]})
        return spec

    def _keep_running(self, view):
        for pod in view.pods:
            orphan = not view.instance or pod["metadata"]["ownerReferences"][0]["uid"] != view.instance["metadata"]["uid"]
            if orphan and "deletionTimestamp" not in pod["metadata"]:
                self._api.delete(pod)
        if view.vm and not view.instance:
            spec = self._expanded(view.vm)
            instance, domain = instance_of(view.vm, spec), spec["domain"]
            instance["status"] = {
                "phase": "Pending", "currentCPUTopology": {key: domain["cpu"][key] for key in ("sockets", "cores", "threads")},
                "memory": dict.fromkeys(["guestAtBoot", "guestCurrent", "guestRequested"], domain["memory"]["guest"])}
            created = self._api.create(instance)
            self._started_from[created["metadata"]["uid"]] = spec
            return created
        if view.instance and (not view.vm or (view.instance["status"]["phase"] != "Pending" and not view.launchers())):
            self._api.delete(view.instance)
        return None

    def _follow_pod(self, view):
        if not view.instance:
            return None
        instance, launchers = view.instance, view.launchers()
        status, before = instance["status"], copy.deepcopy(instance["status"])
        if status["phase"] == "Pending":
            if not launchers:
                return self._api.create(self._render(instance))
            status["phase"] = "Scheduling"
        elif status["phase"] == "Scheduling" and launchers and _is_ready(launchers[0]):
            pod = launchers[0]
            overhead = int(pod["metadata"]["annotations"]["kubevirt.io/memory-overhead-bytes"])
            status["memory"]["memoryOverhead"] = quantity(overhead)
            status.update(phase="Scheduled", nodeName=pod["spec"]["nodeName"], qosClass=pod["status"]["qosClass"],
                          conditions=[condition("Ready")])
            instance["metadata"].setdefault("labels", {})["kubevirt.io/nodeName"] = status["nodeName"]
        # Those that a migration has left stay among them.
        own = [pod for pod in view.pods if pod["metadata"]["ownerReferences"][0]["uid"] == instance["metadata"]["uid"]]
        if active := {pod["metadata"]["uid"]: pod["spec"]["nodeName"] for pod in own if pod["spec"].get("nodeName")}:
            status["activePods"] = active
        return self._api.update(instance) if status != before else None

    def _hotplug(self, view):
        """From the VM to the VMI: sockets, then memory, in a write each."""
        if not view.vm or not _is_running(view.instance):
            return None
        instance, wanted = view.instance, self._expanded(view.vm)["domain"]
        domain, conditions = instance["spec"]["domain"], conditions_of(instance)
        state = instance["status"].get("migrationState", {})
        migrating = "startTimestamp" in state and not state.get("completed")
        started = self._started_from[instance["metadata"]["uid"]]["domain"]
        restart = frozen = _fixed_at_start(wanted) != _fixed_at_start(started)

        sockets = wanted["cpu"]["sockets"]
        if not domain["cpu"]["sockets"] <= sockets <= domain["cpu"]["maxSockets"]:
            restart = True
        elif sockets != domain["cpu"]["sockets"] and "HotVCPUChange" not in conditions and not migrating and not frozen:
            return self._api.patch(instance, _more_sockets(domain, sockets))

        guest, memory = amount(wanted["memory"]["guest"]), instance["status"]["memory"]
        if guest != amount(domain["memory"]["guest"]):
            if (conditions["LiveMigratable"] != "True" or
                    not amount(memory["guestAtBoot"]) <= guest <= amount(domain["memory"]["maxGuest"])):
                restart = True
            elif "HotMemoryChange" not in conditions and not migrating and not frozen:
                patched = self._api.patch(instance, _other_memory(domain, guest, amount(memory["guestCurrent"])))
                if patched["spec"] != instance["spec"] or not restart:  # else a webhook has kept the size back
                    return patched

        status = {"printableStatus": "Running", "created": True, "ready": True,
                  "conditions": [{"type": kind, "status": "True"} for kind in ["Ready"] + ["RestartRequired"] * restart]}
        if frozen:
            status["conditions"][-1]["message"] = "a non-live-updatable field was changed in the template spec"
        if matcher := view.vm["spec"].get("instancetype"):
            status["instancetypeRef"] = {**matcher, "controllerRevisionRef": {"name": matcher["name"]}}
        return self._api.patch(view.vm, {"status": status}, "status") if view.vm.get("status") != status else None

    def _mark_hotplug(self, view):
        """It adds the conditions, and never removes them."""
        if not _is_running(view.instance):
            return None
        domain, status = view.instance["spec"]["domain"], view.instance["status"]
        differs = {"HotVCPUChange": vcpus_of(domain["cpu"]) != vcpus_of(status["currentCPUTopology"]),
                   "HotMemoryChange": amount(domain["memory"]["guest"]) != amount(status["memory"]["guestRequested"])}
        added = [condition(kind) for kind in differs if differs[kind] and kind not in conditions_of(view.instance)]
        if not added:
            return None
        present = conditions_without(view.instance)
        return self._api.patch(view.instance, _replacing("/status/conditions", present, present + added))

    def _update_workload(self, view):
        if not _is_running(view.instance):
            return None
        metadata, conditions = view.instance["metadata"], conditions_of(view.instance)
        held, unfinished = HOLD in metadata.get("annotations", {}), _unfinished(view)
        if held and unfinished and WORKLOAD_UPDATE in unfinished["metadata"].get("annotations", {}):
            self._api.delete(unfinished)
        if (held or unfinished or not {"HotVCPUChange", "HotMemoryChange"} & set(conditions) or
                conditions["LiveMigratable"] != "True" or "LiveMigrate" not in self._kubevirt.update_methods):
            self._waiting_since.pop(metadata["uid"], None)
            return None
        if time.monotonic() < self._waiting_since.setdefault(metadata["uid"], time.monotonic()) + UPDATER_DELAY:
            return None
        migration = resource("kubevirt.io/v1", "VirtualMachineInstanceMigration", None, metadata["namespace"],
                             annotations={WORKLOAD_UPDATE: ""}, spec={"vmiName": metadata["name"]})
        migration["metadata"]["generateName"] = "kubevirt-workload-update-"
        return self._api.create(migration)

    def _migrate(self, view):
        migration, instance = _unfinished(view), view.instance
        if not migration or not _is_running(instance):
            return None
        uid, status = migration["metadata"]["uid"], instance["status"]
        target = next((pod for pod in view.launchers()
                       if pod["metadata"]["labels"].get("kubevirt.io/migrationJobUID") == uid), None)
        if not target:
            target = self._render(instance)
            target["metadata"]["labels"]["kubevirt.io/migrationJobUID"] = uid
            return self._api.create(target)
        state = status.get("migrationState", {})
        if state.get("migrationUid") != uid:
            if not _is_ready(target):
                return None
            status["migrationState"] = {
                "migrationUid": uid, "sourceNode": status["nodeName"], "targetNode": target["spec"]["nodeName"],
                "sourcePod": view.launcher_on(status["nodeName"])["metadata"]["name"],
                "targetPod": target["metadata"]["name"],
                "targetMemoryOverhead": quantity(int(target["metadata"]["annotations"]["kubevirt.io/memory-overhead-bytes"]))}
            instance["metadata"]["labels"]["kubevirt.io/migrationTargetNodeName"] = target["spec"]["nodeName"]
            if "HotMemoryChange" in conditions_of(instance):
                requests = resources_of(target, "compute")["requests"]
                instance["metadata"]["labels"][TARGET_REQUEST] = quantity(sum(
                    amount(requests.get(name, 0)) for name in ("memory", "hugepages-2Mi", "hugepages-1Gi")))
            return self._api.update(instance)
        phase = "Succeeded" if state.get("completed") else "Running" if "startTimestamp" in state else "PreparingTarget"
        if migration.get("status", {}).get("phase") == phase:
            return None
        return self._api.patch(migration, {"status": {"phase": phase}}, "status")


def _fixed_at_start(domain):
    """While one of these differs from what the VM started with, no size is passed on."""
    memory = domain["memory"]
    return domain.get("resources") or {}, memory.get("reservedOverhead"), memory.get("maxGuest"), domain["cpu"].get("maxSockets")


def _is_running(instance):
    return instance and instance["status"]["phase"] == "Running"


def _is_ready(pod):
    return pod["status"]["phase"] == "Running" and all(each["ready"] for each in pod["status"]["containerStatuses"])


def _unfinished(view):
    return next((each for each in view.migrations if each.get("status", {}).get("phase") not in ("Succeeded", "Failed")), None)


def _replacing(path, old, new):
    return [{"op": "test", "path": path, "value": old}, {"op": "replace", "path": path, "value": new}]


def _written(domain, name):
    """Pairs of a side of `resources` and its quantity, where this resource is set."""
    return [(side, values[name]) for side, values in domain.get("resources", {}).items() if name in values]


def _more_sockets(domain, sockets):
    patch = _replacing("/spec/domain/cpu/sockets", domain["cpu"]["sockets"], sockets)
    added = vcpus_of({**domain["cpu"], "sockets": sockets}) - vcpus_of(domain["cpu"])
    for side, old in _written(domain, "cpu"):
        patch += _replacing(f"/spec/domain/resources/{side}/cpu", old, f"{amount(old) * 1000 + 100 * added}m")
    return patch


def _other_memory(domain, guest, current):
    patch = _replacing("/spec/domain/memory/guest", domain["memory"]["guest"], quantity(guest))
    written = dict(_written(domain, "memory"))
    moved = {side: amount(old) + guest - current for side, old in written.items()}
    if moved.get("requests", guest) < guest:  # an overcommitted VM ceases to be one, and its limit stays behind
        moved = {"requests": guest}
    for side, new in moved.items():
        patch += _replacing(f"/spec/domain/resources/{side}/memory", written[side], quantity(new))
    return patch
