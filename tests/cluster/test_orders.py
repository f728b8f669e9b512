"""The agent alone, on orders that the tests write. Its launchers are stand-ins, and its cgroups are files."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from cluster.harness import ApiError, Installation, Nodes, eventually
from cluster.harness.agent import InMemoryHost, replace_text
from cluster.harness.objects import GPUS_PERMITTED, WITH_GPU, resource, vm

MIB, GIB = 1 << 20, 1 << 30
RESIZE = {"enabled": True, "writeStatus": True, "replicas": 0}
LIMITED = {"resources": {"requests": {"memory": "2Gi"}, "limits": {"memory": "2Gi"}}}


class Ordered:
    """A running VM of 2Gi and 2 sockets, and its InstanceRecord."""

    def __init__(self, api, host, machine):
        self._api, self.machine, self.pod, self._serial = api, machine, machine.pod(), 0
        self.launcher = host.launcher(self.pod)

    def order(self, guest=None, sockets=2, limit=None, node="node-a", pod=None, instance_uid=None, phase="ChangingGuest"):
        self._serial += 1
        order = {"serial": self._serial, "node": node, "sockets": sockets, "cores": 1, "threads": 1,
                 "guestBytes": guest, "memoryLimitBytes": limit}
        self._api.apply(resource(
            "vmfit.io/v1alpha1", "InstanceRecord", self.machine.name, self.machine.namespace, {"vmfit.io/node": "node-a"},
            spec={"instanceUID": instance_uid or self.machine.instance()["metadata"]["uid"],
                  "pod": {"uid": (pod or self.pod)["metadata"]["uid"]}, "resize": {"phase": phase},
                  "order": {key: value for key, value in order.items() if value}}))

    def answer(self, state, reason=None, **fields):
        wanted = {"serial": self._serial, "state": state, "reason": reason, **fields}

        def answered():
            status = self.machine.record().get("status", {})
            assert {key: status.get(key) for key in wanted} == wanted, status
            return status

        return eventually(answered)


@pytest.fixture(scope="module")
def manifests(cluster):
    """The chart's. Only the agent's account is kept: no webhook and no controller takes part."""
    installation = Installation(cluster, {"agent": {"enabled": True}, "resize": RESIZE})
    for item in installation.manifests:
        if "webhooks" in item:
            cluster.api.delete(item)
    yield installation.manifests
    installation.remove()


@pytest.fixture(scope="module")
def host(cluster):
    with InMemoryHost(cluster) as running:
        yield running


@pytest.fixture(scope="module")
def nodes(cluster, shared_kubevirt, host):
    with Nodes(cluster, shared_kubevirt, host) as running:
        yield running


@pytest.fixture(scope="module")
def agent(host, manifests, nodes):
    return host.start_agent(manifests, "node-a", "--sample-interval=200ms")


@pytest.fixture
def run(api, namespace, kubevirt, host, nodes, agent):
    kubevirt.configure(**GPUS_PERMITTED)
    with contextlib.ExitStack() as stack:
        def start(name="db", **domain):
            machine = nodes.run(vm(namespace, name, **domain))
            stack.callback(lambda: machine.record() and api.delete(machine.record()))
            stack.callback(nodes.remove, machine)
            return Ordered(api, host, machine)

        yield start


def test_a_guest_grows_only_once_its_cgroup_has(api, host, agent, run):
    guest = run(**LIMITED)
    guest.order(4 * GIB, sockets=4, limit=5 * GIB, phase="GrowingPod")
    eventually(lambda: "\nvmfit_agent_open_orders 1\n" in agent.get("/metrics"))
    time.sleep(0.5)
    assert "status" not in guest.machine.record()  # the kubelet may yet raise the limit

    api.patch(guest.machine.record(), {"spec": {"resize": {"phase": "ChangingGuest"}}})
    guest.answer("Blocked", "CgroupTooSmall", guestBytes=2 * GIB, vcpus=2)
    assert not guest.launcher.calls()

    host.limit(guest.pod, "5Gi")
    guest.answer("Done", guestBytes=4 * GIB, vcpus=4, overheadBytes=100 * MIB)
    assert guest.launcher.calls() == [{"count": 4}, {"size": 6 * GIB, "requested": 2 * GIB}]
    eventually(lambda: "\nvmfit_agent_open_orders 0\n" in agent.get("/metrics"))
    assert 'vmfit_agent_order_results_total{reason="CgroupTooSmall",state="Blocked"} 1\n' in agent.get("/metrics")


def test_memory_waits_for_the_lock_limit(run):
    guest = run(**WITH_GPU)
    guest.launcher.show_lock_limit(3 * GIB)
    guest.order(4 * GIB)
    assert "9Gi" in guest.answer("Blocked", "LockLimitTooLow")["message"]
    guest.launcher.show_lock_limit(9 * GIB)
    guest.answer("Done", guestBytes=4 * GIB)


def test_pinned_memory_waits_for_room_on_the_node(host, run):
    guest, meminfo = run(**WITH_GPU), host.folder / "proc/meminfo"
    replace_text(meminfo, f"MemTotal: {64 << 20} kB\nMemAvailable: {2 << 20} kB\n")
    guest.order(4 * GIB)
    assert "another 2Gi" in guest.answer("Blocked", "NodeLacksMemory")["message"] and not guest.launcher.calls()
    replace_text(meminfo, f"MemTotal: {64 << 20} kB\nMemAvailable: {60 << 20} kB\n")
    guest.answer("Done", guestBytes=4 * GIB)


def test_a_slow_guest_is_asked_once_and_followed(run):
    guest = run()
    guest.launcher.behave(driver=False)
    guest.order(4 * GIB)
    guest.answer("Asked", guestBytes=2 * GIB)
    guest.launcher.behave(driver=True, keeps=3584 * MIB)
    guest.answer("Done", guestBytes=4 * GIB)

    guest.order(3 * GIB)
    guest.answer("Asked", guestBytes=3584 * MIB)
    guest.launcher.behave(used=3 * GIB)
    guest.answer("Refused", "GuestUsesMemory", guestBytes=3584 * MIB)
    guest.order(4 * GIB)
    guest.answer("Done", guestBytes=4 * GIB)
    assert [call["requested"] for call in guest.launcher.calls()] == [2 * GIB, GIB, 2 * GIB]


def test_a_guest_is_never_asked_for_memory_that_it_uses(run):
    guest = run()
    guest.order(4 * GIB)
    guest.answer("Done")
    guest.launcher.behave(used=0)
    guest.order(2 * GIB)
    guest.answer("Blocked", "GuestUseUnknown")
    guest.launcher.behave(used=2000 * MIB)
    assert "uses 2000Mi" in guest.answer("Refused", "GuestUsesMemory", guestBytes=4 * GIB)["message"]

    guest.order(3 * GIB)
    guest.answer("Done", guestBytes=3 * GIB)
    assert [call["requested"] for call in guest.launcher.calls()] == [2 * GIB, GIB]


def test_what_the_guests_kernel_hides_counts_as_used_before_and_during_a_shrink(agent, run):
    guest = run()
    guest.order(4 * GIB)
    guest.answer("Done")
    guest.launcher.behave(used=1700 * MIB, hidden=300 * MIB)
    guest.order(2 * GIB)
    assert "uses 2000Mi" in guest.answer("Refused", "GuestUsesMemory", guestBytes=4 * GIB)["message"]

    guest.launcher.behave(keeps=3584 * MIB)
    guest.order(3 * GIB)
    guest.answer("Asked", guestBytes=3584 * MIB)
    guest.launcher.behave(used=2600 * MIB)
    assert "uses 2900Mi" in guest.answer("Refused", "GuestUsesMemory", guestBytes=3584 * MIB)["message"]

    # As after a restart, the agent now meets a shrink that it did not begin.
    eventually(lambda: "\nvmfit_agent_open_orders 0\n" in agent.get("/metrics"))
    guest.order(3 * GIB)
    assert "uses 2900Mi" in guest.answer("Refused", "GuestUsesMemory")["message"]


def test_a_second_shrink_waits_for_statistics_from_after_the_first(run):
    guest = run()
    guest.order(4 * GIB)
    guest.answer("Done")
    guest.launcher.behave(used=2000 * MIB)
    guest.order(2 * GIB)
    guest.answer("Refused", "GuestUsesMemory")  # so the guest has told its total at 4Gi
    guest.launcher.behave(frozen=True)
    guest.order(3 * GIB)
    guest.answer("Done", guestBytes=3 * GIB)

    guest.order(2560 * MIB)
    guest.answer("Blocked", "GuestUseUnknown")
    guest.launcher.behave(frozen=False)
    guest.answer("Done", guestBytes=2560 * MIB)


def test_what_a_launcher_cannot_do_is_reported(run):
    guest = run()
    guest.order(4 * GIB, instance_uid="another")
    guest.answer("Refused", "WrongDomain")
    guest.order(9 * GIB)
    guest.answer("Refused", "OutOfRange")
    assert not guest.launcher.calls()

    guest.launcher.behave(refusal="no free \x1b[31m port")
    guest.order(4 * GIB)
    guest.answer("Refused", "LauncherRefused", message=r"the launcher refused: no free \x1b[31m port")
    guest.launcher.behave(refusal="", ignores=True)
    guest.order(sockets=4)
    assert "does not show" in guest.answer("Refused", "LauncherRefused")["message"]
    guest.launcher.behave(refusal="x" * MIB, ignores=False)
    guest.order(4 * GIB)
    guest.answer("Blocked", "LauncherUnreachable", message="the launcher's reply is longer than 512 KiB")
    guest.order(2 * GIB)  # which it has; but the last call, with no usable answer, may yet take effect
    guest.answer("Blocked", "LauncherUnreachable")
    guest.launcher.behave(refusal="")
    guest.answer("Done", guestBytes=2 * GIB)
    assert guest.launcher.calls()[-1]["requested"] == 0

    guest.launcher.process.kill()
    guest.order(4 * GIB)
    guest.answer("Blocked", "LauncherUnreachable")


def test_what_a_guest_said_at_boot_allows_no_shrink(run):
    guest = run()
    guest.order(4 * GIB)
    guest.answer("Done")
    guest.launcher.behave(statistics_period=0)
    guest.order(2 * GIB)
    assert "memBalloonStatsPeriod" in guest.answer("Blocked", "GuestUseUnknown", guestBytes=4 * GIB)["message"]


def test_a_launcher_that_hangs_delays_no_other_and_gets_no_order_that_was_replaced(agent, run):
    slow, other = run("slow"), run("other")
    slow.launcher.behave(hangs=True)
    slow.order(8 * GIB)
    other.order(4 * GIB)
    other.answer("Done")
    assert "status" not in slow.machine.record()

    slow.order(3 * GIB)
    slow.launcher.behave(hangs=False)
    slow.answer("Done", guestBytes=3 * GIB)
    assert [call["requested"] for call in slow.launcher.calls()] == [GIB]


def test_the_threads_for_orders_end_with_them(agent, run):
    def threads():
        return len(os.listdir(f"/proc/{agent.process.pid}/task"))

    guests = [run(f"vm-{n}") for n in range(5)]
    at_rest = threads()
    for guest in guests:
        guest.launcher.behave(driver=False)
        guest.order(4 * GIB)
        guest.answer("Asked")
    assert threads() > at_rest

    for guest in guests:
        guest.launcher.behave(driver=True)
        guest.answer("Done")
    eventually(lambda: threads() <= at_rest)


def test_the_connections_that_a_burst_of_orders_took_are_closed_again(agent, run):
    def sockets():
        return sum("socket" in os.path.realpath(each) for each in Path(f"/proc/{agent.process.pid}/fd").iterdir())

    def after_one_more_order():
        guests[0].order()
        guests[0].answer("Done")
        return sockets()

    def after_a_burst():
        agent.process.signal(signal.SIGSTOP)
        for guest in guests:
            guest.order()
        agent.process.signal(signal.SIGCONT)
        for guest in guests:
            guest.answer("Done")
        return sockets()

    guests = [run(f"vm-{n}") for n in range(6)]
    agent.process.kill()
    agent.process.start()
    eventually(agent.ready)
    at_rest = after_one_more_order()
    eventually(lambda: after_a_burst() > at_rest)
    eventually(lambda: time.sleep(1) or after_one_more_order() <= at_rest, 60)


def test_an_order_for_another_node_or_another_vms_pod_is_left_alone(run):
    guest, neighbour = run(), run("neighbour")
    for mistake in ({"node": "node-b"}, {"pod": neighbour.pod}):
        guest.order(8 * GIB, **mistake)
        neighbour.order(sockets=2)
        neighbour.answer("Done")
    assert "status" not in guest.machine.record()
    guest.order(3 * GIB)
    guest.answer("Done")
    assert len(guest.launcher.calls()) == 1 and not neighbour.launcher.calls()


def test_another_agent_takes_over_an_open_order(agent, run):
    guest = run()
    guest.launcher.behave(driver=False)
    guest.order(4 * GIB)
    guest.answer("Asked")
    agent.process.signal(signal.SIGTERM)
    assert agent.process.wait() == 0

    guest.launcher.behave(driver=True)
    agent.process.start()
    guest.answer("Done", guestBytes=4 * GIB)
    assert len(guest.launcher.calls()) == 1


def test_the_agent_cannot_write_itself_an_order(api, run):
    guest = run()
    guest.order(sockets=2)
    guest.answer("Done")
    with pytest.raises(ApiError, match="403"):
        api.impersonating("system:serviceaccount:vmfit-system:vmfit-agent").update(guest.machine.record())
