"""Stand-ins for the scheduler and the kubelet, for launcher pods."""

import copy
import math

from .objects import amount, condition, conditions_without, resource
from .process import ON_1_33

RESIZE_CONDITIONS = ("PodResizePending", "PodResizeInProgress")
FAILURES = ("Infeasible", "Deferred", "Error")
STARTED = "2026-01-01T00:00:00Z"


def node(name):
    return resource("v1", "Node", name, labels={
        "kubernetes.io/hostname": name, "kubevirt.io/schedulable": "true",
        "host-model-cpu.node.kubevirt.io/Skylake": "true", "cpu-vendor.node.kubevirt.io/Intel": "true"})


def register(api, item):
    """Admission taints a new node as not ready, and no controller here would take that off."""
    return api.patch(api.apply(item), {"spec": {"taints": None}})


class StandInScheduler:
    """Binds a launcher to the first node that has no other of its VM."""

    def __init__(self, api, nodes):
        self._api, self._nodes = api, nodes

    def __call__(self, view):
        free = [name for name in self._nodes if not view.launcher_on(name)]
        for pod in view.launchers():
            if free and not pod["spec"].get("nodeName"):
                name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
                self._api.request("POST", self._api.path("Pod", name, namespace) + "/binding",
                                  resource("v1", "Binding", name, target={"kind": "Node", "name": free[0]}))
                return self._api.get("Pod", name, namespace)
        return None


class StandInKubelet:
    """Starts, resizes and ends pods at once, unless the RunningVm's `kubelet` says otherwise."""

    def __init__(self, api, host):
        self._api, self._host, self._seen = api, host, {}

    def __call__(self, view):
        for pod in view.pods:
            if not pod["spec"].get("nodeName"):
                continue
            if "deletionTimestamp" in pod["metadata"]:
                self._host.remove(pod)
                self._api.delete(pod, gracePeriodSeconds=0)
                continue
            status = self._status(pod, view)
            written = status != pod["status"] and self._api.update({**pod, "status": status}, subresource="status")
            if view.machine.kubelet != "Silent":
                self._seen[pod["metadata"]["uid"]] = pod["metadata"]["generation"]
            if written:
                return written
        return None

    def _status(self, pod, view):
        status, mode = copy.deepcopy(pod["status"]), view.machine.kubelet
        if status["phase"] == "Pending" and not view.machine.start_stalls:
            status.update(phase="Running", conditions=[*conditions_without(pod), condition("Ready")])
            return self._applied(pod, status, mode)
        if status["phase"] != "Running":
            return status
        if _was_left(pod, view):
            self._host.remove(pod)
            return {**status, "phase": "Succeeded"}
        generation = pod["metadata"]["generation"]
        has_seen = self._seen.get(pod["metadata"]["uid"]) if ON_1_33 else status.get("observedGeneration")
        if mode == "Silent" or (has_seen == generation and conditions_without(pod, *RESIZE_CONDITIONS) == status["conditions"]):
            return status

        status["conditions"] = conditions_without(pod, *RESIZE_CONDITIONS)
        in_force = [each.get("resources") for each in status["containerStatuses"]]
        if mode == "Unsupported" or in_force == list(map(_as_reported, pod["spec"]["containers"])):
            return self._applied(pod, status, mode)
        allocates = mode not in ("Infeasible", "Deferred")
        if allocates and _allocate(pod, status):
            return _with_resize_condition(pod, status, "PodResizeInProgress")
        if mode is None:
            return self._applied(pod, status, mode)
        if mode == "Unreported":
            self._host.apply(pod)
        cause = {"reason": mode, "message": f"the stand-in kubelet says {mode}"} if mode in FAILURES else {}
        return _with_resize_condition(pod, status, "PodResizeInProgress" if allocates else "PodResizePending", **cause)

    def _applied(self, pod, status, mode):
        self._host.apply(pod)
        return status_in_force(pod, status, mode)


def status_in_force(pod, status, mode=None):
    """Says that the pod's containers run with the resources in its spec."""
    status = {**status, **_observed(pod)}
    for field, containers in [("containerStatuses", "containers"), ("initContainerStatuses", "initContainers")]:
        if pod["spec"].get(containers):
            status[field] = [_container_status(pod, each, mode) for each in pod["spec"][containers]]
    return status


def _allocate(pod, status):
    """Returns whether that has changed the status."""
    before = copy.deepcopy(status["containerStatuses"])
    for container, reported in zip(pod["spec"]["containers"], status["containerStatuses"]):
        if requests := container["resources"].get("requests"):
            reported["allocatedResources"] = requests
    return status["containerStatuses"] != before


def _with_resize_condition(pod, status, kind, **cause):
    return {**status, **_observed(pod), "conditions": [*status["conditions"], condition(kind, **cause, **_observed(pod))]}


def _observed(pod):
    return {} if ON_1_33 else {"observedGeneration": pod["metadata"]["generation"]}


def container_id(pod, name):
    """As in the name of its cgroup."""
    return (pod["metadata"]["uid"].replace("-", "") + name.encode().hex()).ljust(64, "0")[:64]


def _as_reported(container):
    """The kubelet takes a memory limit from the runtime, which has it in whole bytes."""
    resources = copy.deepcopy(container["resources"])
    limit = amount(resources.get("limits", {}).get("memory", 0))
    if limit.denominator > 1:
        resources["limits"]["memory"] = str(math.ceil(limit))
    return resources


def _container_status(pod, container, mode):
    status = {"name": container["name"], "image": container["image"], "ready": True, "started": True,
              "imageID": f"{container['image']}@sha256:{'0' * 64}", "restartCount": 0,
              "containerID": f"containerd://{container_id(pod, container['name'])}",
              "state": {"running": {"startedAt": STARTED}}}
    if mode != "Unsupported":
        status.update(resources=_as_reported(container), allocatedResources=container["resources"].get("requests"))
    return status


def _was_left(pod, view):
    """A launcher exits once its domain has moved away."""
    state = (view.instance or {}).get("status", {}).get("migrationState", {})
    return state.get("completed") and state.get("sourcePod") == pod["metadata"]["name"]
