"""A stand-in for virt-handler, which works with the real virt-controller and with the stand-in."""

import copy
import time

from .kubevirt import account
from .launcher_pod import passes_devices_through
from .objects import amount, condition, conditions_of, conditions_without, quantity
from .virt_controller import TARGET_REQUEST

HOTPLUG_LABELS = (TARGET_REQUEST, "kubevirt.io/vmi-pod-cpu-resource-limits", "kubevirt.io/memory-hotplug-overhead-ratio")


class StandInHandler:
    """Starts a VMI, keeps `guestCurrent` true, and carries a migration through, with its hotplug."""

    def __init__(self, api, host, nodes):
        self._host = host
        self._apis = {name: api.impersonating(account("handler"), extra={"authentication.kubernetes.io/node-name": name})
                      for name in nodes}
        self._domains = set()

    def __call__(self, view):
        instance = view.instance
        status = (instance or {}).get("status", {})
        node = status.get("nodeName")
        launcher = view.launcher_on(node) if node else None
        if not launcher or "deletionTimestamp" in instance["metadata"]:
            return None
        state = status.get("migrationState", {})
        if status["phase"] == "Scheduled":
            changed = self._start(instance, launcher)
        elif status["phase"] != "Running":
            return None
        elif state and not state.get("completed"):
            node = state["targetNode"]
            changed = self._migrate(view, state)
        else:
            changed = not view.machine.report_lags and self._report(instance, launcher)
        return self._apis[node].update(instance) if changed else None

    def _start_domain(self, instance, launcher):
        if launcher["metadata"]["uid"] not in self._domains:
            self._host.start_domain(instance, launcher)
            self._domains.add(launcher["metadata"]["uid"])

    def _start(self, instance, launcher):
        self._start_domain(instance, launcher)
        migratable = (condition("LiveMigratable", "False", reason="HostDeviceNotLiveMigratable")
                      if passes_devices_through(instance["spec"]) else condition("LiveMigratable"))
        status = instance["status"]
        status.update(phase="Running", selinuxContext="none", migrationMethod="BlockMigration",
                      conditions=[*conditions_without(instance, "LiveMigratable"), migratable])
        status.setdefault("phaseTransitionTimestamps", []).append({"phase": "Running", "phaseTransitionTimestamp": _now()})
        return True

    def _report(self, instance, launcher):
        size, memory = self._host.guest_memory(launcher), instance["status"]["memory"]
        if size is None or quantity(size) == memory["guestCurrent"]:
            return False
        memory["guestCurrent"] = quantity(size)
        return True

    def _migrate(self, view, state):
        instance, target = view.instance, view.launcher_on(state["targetNode"])
        if not state.get("startTimestamp"):
            state.update(targetNodeAddress="127.0.0.1", startTimestamp=_now())
            return True
        running = any(each.get("status", {}).get("phase") == "Running" for each in view.migrations)
        if not target or ("endTimestamp" not in state and (not running or view.machine.migration_stalls)):
            return False

        status, domain, labels = instance["status"], instance["spec"]["domain"], instance["metadata"]["labels"]
        # The VMI has its new node one write before it has its new size.
        if "endTimestamp" not in state:
            state.update(endTimestamp=_now(), targetNodeDomainDetected=True, targetNodeDomainReadyTimestamp=_now())
            status["nodeName"] = labels["kubevirt.io/nodeName"] = state["targetNode"]
            return True
        state["completed"] = True
        if "HotVCPUChange" in conditions_of(instance):
            status["currentCPUTopology"] = {key: domain["cpu"][key] for key in ("sockets", "cores", "threads")}
        # It does not look at the guest's size, so without a request in the VMI any size passes.
        requested = domain.get("resources", {}).get("requests", {}).get("memory", 0)
        needed = amount(state.get("targetMemoryOverhead", 0)) + amount(requested)
        if "HotMemoryChange" in conditions_of(instance) and TARGET_REQUEST in labels and amount(labels[TARGET_REQUEST]) >= needed:
            status["memory"].update(guestRequested=domain["memory"]["guest"], guestCurrent=domain["memory"]["guest"])
        arrived = copy.deepcopy(instance)
        arrived["spec"]["domain"]["memory"]["guest"] = status["memory"]["guestRequested"]
        arrived["spec"]["domain"]["cpu"].update(status["currentCPUTopology"])
        self._start_domain(arrived, target)
        if "targetMemoryOverhead" in state:
            status["memory"]["memoryOverhead"] = state["targetMemoryOverhead"]
        status["conditions"] = conditions_without(instance, "HotVCPUChange", "HotMemoryChange")
        for label in HOTPLUG_LABELS:
            labels.pop(label, None)
        return True


def _now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
