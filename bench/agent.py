#!/usr/bin/python3
"""What the node agent costs on a full node, how soon it raises a limit, and whether it stalls a large guest.

The agent, the API server and QEMU are real; the agent has the chart's account. The cgroups are a tree of
plain files that lists only this program's own children. Needs `scripts/setup test node`, and 16 GiB of RAM.
"""

import argparse
import contextlib
import ctypes
import mmap
import multiprocessing
import os
import random
import re
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from cluster import harness  # type: ignore[import]  # noqa: E402
from cluster.harness import install, objects  # type: ignore[import]  # noqa: E402

GIB = 1 << 30
LOW_LIMIT = 16 << 10
HELPERS = ("virt-launcher-m", "virt-launcher", "virtqemud", "virtlogd")
QEMU = ("qemu-system-x86_64 -S -nodefaults -display none -accel tcg,tb-size=16 -m 8G -machine q35,memory-backend=ram "
        "-object memory-backend-ram,id=ram,size=8G,reserve=off").split()
CGROUP_FILES = {
    "memory.stat": "anon 90000000\nfile 0\nkernel 9000000\nsock 0\nshmem 0\nslab_reclaimable 0\n",
    "memory.current": "99000000\n",
    "memory.max": f"{9 * GIB}\n",
    "memory.events": "oom_kill 0\n",
    "memory.pressure": "some total=0\nfull total=0\n",
}


class Node:
    def __init__(self, cluster: Any, stack: contextlib.ExitStack, rescue: bool) -> None:
        self.cluster, self.stack, self.rescue = cluster, stack, rescue
        self.cgroups = cluster.folder / "cgroup"
        (self.cgroups / "kubepods").mkdir(parents=True)
        (self.cgroups / "cgroup.controllers").touch()
        for name in HELPERS:
            (cluster.folder / name).symlink_to(shutil.which("sleep"))
        cluster.api.define(*install.definitions())
        harness.StandInKubeVirt(cluster)
        cluster.api.create(objects.policy("locks", locksGuestMemory="Once"))
        cluster.create_namespace("tenant", {"vmfit.io/rescue": "true"})
        cluster.create_namespace(install.NAMESPACE)
        values = {"agent": {"enabled": True}, "resize": {"enabled": True, "writeStatus": True}}
        for item in install.render(cluster, values):
            if item["metadata"]["name"] == "vmfit-agent":
                cluster.api.apply(item)
        self.instances: list[Any] = []
        self.pod_uids: list[str] = []

    def start_agent(self, *flags: str) -> Any:
        token = self.cluster.api.service_account_token(install.NAMESPACE, "vmfit-agent")
        self.port = harness.free_port()
        agent = self.cluster.spawn("agent", [
            harness.VMFIT, "agent", "--node=bench", "--resize-guests", f"--cgroup-mount={self.cgroups}", *flags,
            f"--status-listen=127.0.0.1:{self.port}", *["--rescue-threshold=32Mi"] * self.rescue,
            f"--kubeconfig={self.cluster.write_kubeconfig('agent', token)}"])
        agent.wait_until(lambda: self.get("/readyz"))
        return agent

    def get(self, path: str) -> str:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://127.0.0.1:{self.port}{path}") as reply:
            return str(reply.read().decode())

    def spawn(self, *command: str | Path) -> int:
        child = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], stdin=subprocess.DEVNULL)
        self.stack.callback(child.wait)
        self.stack.callback(child.kill)
        return child.pid

    def add_launcher(self, pids: list[int]) -> Path:
        """Returns its compute container's cgroup, once the API server has been told that that runs."""
        api = self.cluster.api
        instance = api.create(objects.vmi("tenant", f"vm-{len(self.instances)}", guest="8Gi"))
        self.instances.append(instance)
        manifest = harness.StandInKubeVirt.launcher_of(instance)
        manifest["spec"]["nodeName"] = "bench"
        # A real launcher is about 12 KB of JSON.
        manifest["spec"]["containers"][0]["env"] = [{"name": f"V{n}", "value": "x" * 40} for n in range(100)]
        pod = api.create(manifest)
        uid = pod["metadata"]["uid"]
        self.pod_uids.append(uid)
        api.patch(instance, {"metadata": {"labels": {"kubevirt.io/nodeName": "bench"}},
                             "status": {"phase": "Running", "activePods": {uid: "bench"}}})

        compute: Path = self.cgroups / f"kubepods/burstable/pod{uid}/c0"
        compute.mkdir(parents=True)
        for name, text in CGROUP_FILES.items():
            (compute / name).write_text(text)
            (compute.parent / name).write_text(text)
        (compute / "cgroup.procs").write_text("".join(f"{pid}\n" for pid in pids))
        api.patch(pod, {"status": {"phase": "Running", "containerStatuses": [{
            "name": "compute", "containerID": "containerd://c0", "state": {"running": {}}, "ready": True,
            "restartCount": 0, "image": "", "imageID": ""}]}}, "status")
        return compute


def milliseconds_until_raised(pid: int) -> float:
    start = time.monotonic()
    while resource.prlimit(pid, resource.RLIMIT_MEMLOCK)[0] == LOW_LIMIT:
        if time.monotonic() > start + 30:
            sys.exit(f"the lock limit of process {pid} was never raised")
        time.sleep(0.001)
    return (time.monotonic() - start) * 1000


def cpu_seconds(pid: int) -> float:
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def peak_mebibytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def report(name: str, value: float, unit: str, budget: float | None = None) -> bool:
    within = budget is None or value < budget
    print(f"{name:58}{value:9.2f} {unit:4}" + (f" budget {budget:g}" if budget else "") + " MISSED" * (not within),
          flush=True)
    return within


def full_node(node: Node, launchers: int, seconds: int) -> bool:
    agent = node.start_agent()
    reported, appeared, hypervisors = [], [], []
    phases = random.Random(1)
    for _ in range(launchers):
        helpers = [node.spawn(node.cluster.folder / name, "3600") for name in HELPERS]
        compute = node.add_launcher(helpers)
        reported.append(milliseconds_until_raised(helpers[-1]))
        time.sleep(phases.uniform(0, 0.05))
        hypervisors.append(node.spawn(*QEMU))
        with (compute / "cgroup.procs").open("a") as members:
            members.write(f"{hypervisors[-1]}\n")
        appeared.append(milliseconds_until_raised(hypervisors[-1]))

    agent.wait_until(lambda: time.sleep(5) or  # type: ignore[func-returns-value]
                     node.get("/metrics").count("\nvmfit_vm_overhead_bytes{") == launchers, timeout=150)
    cpu, start = cpu_seconds(agent.pid), time.monotonic()
    for second in range(seconds):
        node.cluster.api.patch(node.instances[second % launchers], {"status": {"reason": str(second)}})
        if second % 30 == 0:
            node.get("/metrics")
        time.sleep(max(0, start + second + 1 - time.monotonic()))
    share = (cpu_seconds(agent.pid) - cpu) / (time.monotonic() - start)
    peak = peak_mebibytes(agent.pid)
    agent.kill()

    restarted = node.start_agent()
    time.sleep(5)
    node.get("/metrics")
    peak = max(peak, peak_mebibytes(restarted.pid))
    restarted.kill()

    cpu = time.process_time()
    for pid in hypervisors:
        Path(f"/proc/{pid}/smaps").read_bytes()
    smaps_share = (time.process_time() - cpu) / 60

    print(f"{launchers} launchers that all need a limit; a VMI changes each second, and a scrape comes every 30")
    return all([
        report("CPU, share of one core", share * 100, "%", 1.5),
        report("  as a ratio to only reading each QEMU's smaps as often", share / smaps_share, "x"),
        report("peak resident memory, a restart included", peak, "MiB", 40),
        report("from a new process to its limit, median", statistics.median(appeared), "ms"),
        report("  worst", max(appeared), "ms", 100),
        report("from a container's status to its limit, worst", max(reported), "ms", 100)])


def hanging_orders(node: Node) -> bool:
    """Every VM gets an order. This process plays all their launchers, and listens but never answers."""
    root, own = node.cluster.folder / "launcher", node.cluster.folder / f"proc/{os.getpid()}"
    (root / "run/kubevirt/sockets").mkdir(parents=True)
    own.mkdir(parents=True)
    (own / "root").symlink_to(root)
    for members in node.cgroups.glob("kubepods/*/*/c0/cgroup.procs"):
        members.write_text(f"{os.getpid()}\n")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(root / "run/kubevirt/sockets/launcher-sock"))
        listener.listen(4096)
        agent = node.start_agent(f"--proc-mount={own.parent}")
        for instance, uid in zip(node.instances, node.pod_uids):
            node.cluster.api.create(objects.resource(
                "vmfit.io/v1alpha1", "InstanceRecord", instance["metadata"]["name"], "tenant", {"vmfit.io/node": "bench"},
                spec={"instanceUID": instance["metadata"]["uid"], "pod": {"uid": uid}, "resize": {"phase": "ChangingGuest"},
                      "order": {"serial": 1, "node": "bench", "sockets": 2, "cores": 1, "threads": 1}}))
        agent.wait_until(lambda: "does not answer" in agent.log.read_text(), timeout=150)
        node.get("/metrics")
        peak = peak_mebibytes(agent.pid)
        agent.kill()
    return report("peak resident memory, with an order that hangs for each", peak, "MiB", 40)


def play_large_guest(orders: Connection) -> None:
    """8Gi on small pages. When asked, it changes its memory map for some seconds, as QEMU's allocator does,
    and tells the longest time that this slept. Waiting for a CPU is left out."""
    libc = ctypes.CDLL(None)
    libc.prctl(15, b"qemu-kvm")  # PR_SET_NAME
    block = mmap.mmap(-1, 8 * GIB + (4 << 20), mmap.MAP_PRIVATE)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(block)) % (2 << 20)
    block.madvise(mmap.MADV_DONTFORK, start, 8 * GIB)
    block.madvise(mmap.MADV_NOHUGEPAGE, start, 8 * GIB)
    block.madvise(23, start, 8 * GIB)  # MADV_POPULATE_WRITE
    orders.send(0)
    times = os.open("/proc/self/schedstat", os.O_RDONLY)

    def asleep() -> int:
        """Nanoseconds that were spent neither running nor waiting to run."""
        while True:
            waited, now = (int(os.pread(times, 99, 0).split()[1]), time.monotonic_ns() - time.thread_time_ns())
            if waited == int(os.pread(times, 99, 0).split()[1]):
                return now - waited

    while seconds := orders.recv():
        longest, end = 0, time.monotonic() + seconds
        while time.monotonic() < end:
            before = asleep()
            mmap.mmap(-1, 4096, mmap.MAP_PRIVATE).close()
            longest = max(longest, asleep() - before)
            time.sleep(0.001)
        orders.send(longest / 1e6)


def large_guest(node: Node) -> None:
    orders, theirs = multiprocessing.Pipe()
    guest = multiprocessing.Process(target=play_large_guest, args=[theirs], daemon=True)
    guest.start()
    orders.recv()
    node.add_launcher([guest.pid or 0])

    def longest_stall(meanwhile: Callable[[], object]) -> float:
        orders.send(10)
        while not orders.poll(0.1):
            meanwhile()
        return float(orders.recv())

    alone = longest_stall(lambda: None)
    by_smaps = longest_stall(Path(f"/proc/{guest.pid}/smaps").read_bytes)
    agent = node.start_agent("--sample-interval=100ms")
    agent.wait_until(lambda: re.search(r"vmfit_vm_guest_resident_bytes\{.*\} 8589934592", node.get("/metrics")))
    by_agent = longest_stall(lambda: None)
    agent.kill()
    orders.send(0)
    guest.join()

    print("Longest stall of a process with 8Gi resident, sampled ten times a second")
    report("not sampled", alone, "ms")
    report("by reading smaps", by_smaps, "ms")
    report("by the agent", by_agent, "ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launchers", type=int, default=250)
    parser.add_argument("--seconds", type=int, default=120, help="for which CPU time is counted")
    parser.add_argument("--skip-large-guest", action="store_true")
    parser.add_argument("--rescue", action="store_true", help="every launcher wants rescue, and none needs it")
    options = parser.parse_args()
    # Children inherit this. Without CAP_SYS_RESOURCE the agent can raise it as far as the hard limit.
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (LOW_LIMIT, resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]))

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        node = Node(stack.enter_context(harness.ControlPlane(folder)), stack, options.rescue)
        if not options.skip_large_guest:
            large_guest(node)
        within = all([full_node(node, options.launchers, options.seconds), hanging_orders(node)])
    sys.exit(not within)


if __name__ == "__main__":
    main()
