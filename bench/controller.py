#!/usr/bin/python3
"""vmfit's own share of a resize, and what its controller costs while it follows a large fleet.

The API server, the webhook, the controller and the agent are real, with the chart's arguments and accounts.
KubeVirt, the kubelet and the launcher are stand-ins that answer at once. Needs `scripts/setup test cluster`.
"""

import argparse
import json
import math
import queue
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from agent import cpu_seconds, peak_mebibytes, report  # noqa: E402
from cluster import harness  # type: ignore[import]  # noqa: E402
from cluster.harness import captured, install, kubelet, objects, stage  # type: ignore[import]  # noqa: E402

STEP = 2 << 20


class Changes:
    """The objects of one kind, as they change."""

    def __init__(self, api: Any, kind: str) -> None:
        self._events: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self.stop = api.watch(kind, self._events.put).set

    def first(self, wanted: Callable[[Any], Any]) -> Any:
        while not wanted(item := self._events.get(timeout=30)[1]):
            pass
        return item


def pass_edit_on(kubevirt: Any, instance: Any, guest: int) -> None:
    """virt-controller's two writes."""
    kubevirt.controller.patch(instance, {"spec": {"domain": {"memory": {"guest": objects.quantity(guest)}}}})
    kubevirt.controller.patch(instance, [{"op": "add", "path": "/status/conditions/-",
                                          "value": objects.condition("HotMemoryChange")}])


def time_resizes(running: Any, machine: Any, count: int) -> list[float]:
    """From virt-controller's first write until the record says Resized. Only the kubelet's work on the cgroups is
    left out: the stand-ins' writes and the launcher's answers are counted against vmfit."""
    api, instance, guest = running.api, machine.instance(), machine.size()[0]
    pods, records = Changes(api, "Pod"), Changes(api, "InstanceRecord")
    seconds = []
    for _ in range(count):
        guest += STEP
        machine.edit(objects.quantity(guest))
        generation, start = machine.pod()["metadata"]["generation"], time.monotonic()
        pass_edit_on(running.kubevirt, instance, guest)
        pod = pods.first(lambda item: item["metadata"]["namespace"] == machine.namespace and
                         item["metadata"]["generation"] > generation)
        before_kubelet = time.monotonic() - start

        running.host.apply(pod)
        status = kubelet.status_in_force(pod, pod["status"])
        start = time.monotonic()
        api.update({**pod, "status": status}, subresource="status")
        records.first(lambda item: item["spec"]["resize"]["phase"] == "Resized" and
                      item["spec"]["resize"]["to"]["guestBytes"] == guest)
        seconds.append(before_kubelet + time.monotonic() - start)
        if machine.size()[0] != guest or machine.launcher().size()[0] != guest or machine.hold():
            sys.exit(f"the VM was not resized to {guest} bytes")
    pods.stop()
    records.stop()
    return seconds


def time_bare_writes(running: Any, machine: Any, record: Any, count: int) -> list[float]:
    """The same ten writes one after another, with vmfit uninstalled: no reads, no watches and no launcher."""
    api, instance, pod, guest = running.api, machine.instance(), machine.pod(), machine.size()[0]
    conditions, request = instance["status"]["conditions"], machine.compute()["requests.memory"]
    seconds = []
    for serial in range(1, count + 1):
        start = time.monotonic()
        pass_edit_on(running.kubevirt, instance, guest + serial * STEP)
        api.patch(record, {"spec": {"resize": {"phase": "GrowingPod"}}})
        api.patch(pod, [{"op": "replace", "path": f"/spec/containers/0/resources/{side}/memory",
                         "value": str(request + serial * STEP)} for side in ("requests", "limits")], "resize")
        api.patch(pod, {"status": {"message": str(serial)}}, "status")
        api.patch(record, {"spec": {"resize": {"phase": "ChangingGuest"}}})
        api.patch(record, {"status": {"message": str(serial)}}, "status")
        api.patch(record, {"spec": {"resize": {"phase": "Recording"}}})
        running.kubevirt.controller.patch(instance, {"status": {"conditions": conditions}})
        api.patch(record, {"spec": {"resize": {"phase": "Resized"}}})
        seconds.append(time.monotonic() - start)
    return seconds


def percentile(seconds: list[float], share: float) -> float:
    return sorted(seconds)[math.ceil(share * len(seconds)) - 1] * 1000


def resizes(cluster: Any, kubevirt: Any, count: int) -> bool:
    with stage.Stage(cluster, kubevirt) as running:
        running.configure()
        running.install()
        machine = running.run(objects.vm(cluster.create_namespace("resized"), **objects.GUARANTEED))
        running.nodes.stand_back(machine)
        own = time_resizes(running, machine, count)
        running.uninstall()
        bare = time_bare_writes(running, machine, machine.record(), count)
    print(f"{count} resizes of a VM's memory")
    return all([report("vmfit's share, median", percentile(own, 0.5), "ms"),
                report("  p99", percentile(own, 0.99), "ms", 250),
                report("the same writes made bare, median", percentile(bare, 0.5), "ms"),
                report("  p99", percentile(bare, 0.99), "ms"),
                report("ratio of the medians", percentile(own, 0.5) / percentile(bare, 0.5), "x")])


def fleet(cluster: Any, kubevirt: Any, count: int, seconds: int) -> bool:
    cluster.stop_controllers()  # the garbage collector would only slow the filling down
    instances = captured.CapturedFleet(cluster, kubevirt, count).instances
    installation = install.Installation(cluster, {"agent": {"enabled": True},
                                                  "resize": {"enabled": True, "writeStatus": True, "shrink": True}})
    for item in installation.manifests:
        if "webhooks" in item:
            cluster.api.delete(item)
    start = time.monotonic()
    controller = installation.start_controller()
    controller.process.wait_until(controller.ready, timeout=300)
    synced = time.monotonic() - start
    controller.process.wait_until(lambda: controller.metric("vmfit_controller_leader") and
                                  not controller.metric("vmfit_controller_queued_instances"))
    if controller.metric("vmfit_controller_instances") < count:
        sys.exit("the controller does not follow every VMI")

    pid = controller.process.pid
    cpu, start = cpu_seconds(pid), time.monotonic()
    for second in range(seconds):
        kubevirt.controller.patch(instances[second % count], {"status": {"reason": str(second)}})
        if second % 30 == 0:
            controller.status("/metrics")
        time.sleep(max(0, start + second + 1 - time.monotonic()))
    share = (cpu_seconds(pid) - cpu) / (time.monotonic() - start)

    sample = [cluster.api.get(kind, *reversed(captured.address(0)))
              for kind in ("VirtualMachine", "VirtualMachineInstance", "Pod")]
    stored = count * len(json.dumps(sample, separators=(",", ":"))) / (1 << 20)
    print(f"{count} VMs with their VMIs and launchers; a VMI changes each second, and a scrape comes every 30")
    return all([report("until the controller is ready", synced, "s"),
                report("peak resident memory, the start included", peak_mebibytes(pid), "MiB", 100),
                report("  the objects themselves, as JSON", stored, "MiB"),
                report("CPU, share of one core", share * 100, "%", 1)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resizes", type=int, default=300, help="0 leaves that part out")
    parser.add_argument("--vms", type=int, default=10_000, help="0 leaves that part out")
    parser.add_argument("--seconds", type=int, default=60, help="for which CPU time is counted")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, harness.ControlPlane(folder) as cluster:
        cluster.api.define(*install.definitions())
        kubevirt = harness.StandInKubeVirt(cluster)
        within = [not options.resizes or resizes(cluster, kubevirt, options.resizes),
                  not options.vms or fleet(cluster, kubevirt, options.vms, options.seconds)]
    sys.exit(not all(within))


if __name__ == "__main__":
    main()
