"""Overhead that grows steadily in a real cgroup, beside a real QEMU: killed without rescue, alive with it.

VMFIT_RESCUE_RATES="4 16 64" tries other rates, in MiB a second. Those that fail are too fast for this machine."""

import json
import os
import time

import pytest

from cluster.harness import eventually
from cluster.harness.objects import amount, resources_of

from .kubelet import NAME, PATIENCE
from .launcher import GUEST, MIB, QEMU, Launcher, vdpa_vmi

RATES = [int(rate) for rate in os.environ.get("VMFIT_RESCUE_RATES", "8").split()]
# It keeps to the clock, says how long it took, and holds on to what it has.
GROW = """(exec python3 -c '
import time
held, start = [], time.monotonic()
while len(held) < {mebibytes}:
    held.append(b"x" * {mib})
    time.sleep(max(0, start + len(held) / {rate} - time.monotonic()))
print(time.monotonic() - start, flush=True)
time.sleep(3600)
') </dev/null >$XDG_RUNTIME_DIR/grown 2>&1 &"""


@pytest.fixture
def start(deploy, node, kubevirt, namespace, pods):
    """Returns a launcher whose guest has touched all its RAM, and the MiB of room that it has left."""
    agent = deploy(resize={"enabled": True, "deferredSeconds": PATIENCE}, rescue={"enabled": True})

    def started(**labels):
        item = vdpa_vmi(namespace, "growing")
        item["metadata"]["labels"] = labels
        item["spec"]["domain"]["resources"] = {side: {"memory": str(GUEST)} for side in ("requests", "limits")}
        launcher = Launcher(node, kubevirt, item)
        pods.append(launcher)
        assert "created" in launcher.start_domain(touched=True)
        node.api.patch(launcher.instance, {"status": {"phase": "Running", "nodeName": NAME}})
        room = eventually(lambda: time.sleep(2) or agent.readings(launcher).get("room_under_limit_bytes"), PATIENCE)
        return launcher, int(room) // MIB

    return started


def grow(launcher, mebibytes, rate):
    """The seconds that it took, or None if the container has ended."""
    launcher.shell(GROW.format(mebibytes=mebibytes, mib=MIB, rate=rate))
    told = f"/var/lib/kubelet/pods/{launcher.uid}/volumes/*empty-dir/private/grown"

    def outcome():
        time.sleep(5)
        if "terminated" in launcher.status("compute")["state"]:
            return [None]
        return [float(word) for word in launcher.node.run(f"cat {told} 2>/dev/null || true").split()]

    return eventually(outcome, mebibytes / rate + PATIENCE)[0]


@pytest.mark.parametrize("rate", RATES)
def test_with_rescue_it_lives(start, rate):
    launcher, room = start(**{"vmfit.io/rescue": "true"})
    api, qemu = launcher.node.api, launcher.pid("compute", QEMU)
    before = amount(resources_of(launcher.now(), "compute")["limits"]["memory"])
    growth = room + min(60 * rate, 640)
    seconds = grow(launcher, growth, rate)
    events = [(each["firstTimestamp"], each["reason"], each["message"]) for each in api.list("Event", launcher.namespace)
              if "Res" in each["reason"]]
    print(f"room {room}Mi; {growth}Mi at {rate}Mi/s took {seconds} s", *sorted(events), sep="\n")

    assert seconds, "it was killed"
    assert launcher.pid("compute", QEMU) == qemu and "paused" in launcher.virsh("domstate guest")
    assert int(launcher.node.run(f"cat {launcher.cgroup_of('compute')}/memory.max")) >= before + (growth - room) * MIB
    assert not api.find("KillRecord", "growing", launcher.namespace)
    eventually(lambda: "Rescued" in [each["reason"] for each in api.list("Event", launcher.namespace)], PATIENCE)


def test_without_rescue_it_is_killed_and_why_names_the_cause(cluster, start):
    launcher, room = start()
    assert grow(launcher, room + 60 * RATES[0], RATES[0]) is None
    assert launcher.status("compute")["state"]["terminated"]["reason"] == "OOMKilled"
    assert not cluster.api.find("RescueRequest", "growing", launcher.namespace)
    eventually(lambda: cluster.api.find("KillRecord", "growing", launcher.namespace), PATIENCE)
    launcher.delete()

    why = ["why", "vmi/growing", "-n", launcher.namespace]
    told = cluster.vmfit(*why)
    print(told.stdout, told.stderr, json.dumps(cluster.api.get("KillRecord", "growing", launcher.namespace)))
    text = " ".join(told.stdout.split())
    assert told.returncode == 1 and "[oom-killed]" in text and "the container compute" in text
    assert "heaps" in text.partition("filled by:")[2].partition("more memory:")[0]
