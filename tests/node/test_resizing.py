"""An edit of a VM, through the controller, the kubelet and the agent, to real cgroups and a real domain."""

import signal

import pytest

from cluster.harness import Nodes, eventually
from cluster.harness.objects import container, pod, vm

from .kubelet import NAME, PATIENCE, Pod
from .launcher import MIB
from .resizable import RealHost, ResizableLauncher

RESIZE = {"enabled": True, "writeStatus": True, "deferredSeconds": PATIENCE, "agentSeconds": 300, "guestSeconds": 10}


@pytest.fixture(scope="module")
def nodes(cluster, kubevirt, booted):
    with Nodes(cluster, kubevirt, RealHost(booted), [NAME], kubelet=False, render=ResizableLauncher.manifest) as running:
        yield running


@pytest.fixture
def started(node, deploy, nodes, namespace):
    """A VM of 1Gi and one socket, and its launcher. The node has 3Gi and one CPU."""
    deploy(resize=RESIZE)
    item = vm(namespace, cpu={"sockets": 1, "maxSockets": 2, "cores": 1, "threads": 1},
              memory={"guest": "1Gi", "maxGuest": "4Gi"},
              resources={"requests": {"memory": "1Gi"}, "limits": {"memory": "1Gi"}})
    machine = nodes.run(item, timeout=PATIENCE)
    launcher = ResizableLauncher(node, machine.pod())
    yield machine, launcher
    print(machine.record(), node.logs())
    node.api.delete(machine.vm())
    eventually(lambda: not machine.pods(), PATIENCE)
    nodes.remove(machine)


@pytest.fixture
def crowd(node, namespace, pods):
    """Takes so much of the node that the VM cannot have another 512Mi."""
    filler = container("filler", {"memory": "1280Mi"}, image="localhost/sandbox:1")
    pods.append(Pod(node, node.create(pod(namespace, [filler], automountServiceAccountToken=False))))
    pods[-1].wait_until_running("filler")
    return pods[-1]


@pytest.fixture
def impatient(deploy):
    """The controller waits a minute for the kubelet."""
    installation = deploy(resize=RESIZE).installation

    def restart(*flags):
        former = installation.leader()
        installation.controllers[-1].process.signal(signal.SIGTERM)
        installation.start_controller(*flags).wait_until_ready()
        eventually(lambda: installation.leader() not in (None, "", former))

    restart("--kubelet-time-limit=60s")
    yield
    restart()


def outcome(machine):
    def ended():
        resize = (machine.record() or {"spec": {}})["spec"].get("resize", {})
        return resize.get("phase") in ("Resized", "HandedOver", "NeedsRestart", "Failed") and resize

    resize = machine.wait_until(ended, PATIENCE)
    machine.wait_until(lambda: machine.hold() is None)
    return resize


def kubelet_holds_back(launcher):
    return next((each for each in launcher.now()["status"]["conditions"] if each["type"] == "PodResizePending"), {})


def test_the_cgroups_grow_before_the_domain_does(started):
    machine, launcher = started
    before, (_, _, qemu) = launcher.cgroups(), launcher.domain()
    machine.edit(guest="1536Mi", sockets=2)
    machine.wait_until(lambda: machine.size() == (1536 * MIB, 2) and not machine.pending(), PATIENCE)

    assert launcher.domain() == (512 * MIB, 2, qemu)
    after = launcher.cgroups()
    print(before, after, launcher.witnessed())
    assert after["compute/memory.max"] == pytest.approx(machine.compute()["limits.memory"], abs=4096)
    last_seen = dict(launcher.witnessed())
    for cgroup in ("compute", "pod"):
        memory, weight = f"{cgroup}/memory.max", f"{cgroup}/cpu.weight"
        assert all(seen[memory] >= before[memory] + 512 * MIB for call, seen in launcher.witnessed() if call == "set_memory")
        assert last_seen["set_memory"][memory] == after[memory]
        assert last_seen["set_vcpus"][weight] == after[weight] > before[weight]

    ended = outcome(machine)
    assert (ended["phase"], ended["reason"]) == ("Failed", "GuestDidNotAccept")
    assert machine.pod()["metadata"]["uid"] == launcher.uid and not machine.migrations()
    assert launcher.status("compute")["restartCount"] == 0


def check_that_it_gave_up(machine, launcher, reason, cgroups, spec):
    ended = outcome(machine)
    print(ended)
    assert (ended["phase"], ended["reason"]) == ("HandedOver", reason)
    assert "Node didn't have enough" in ended["message"]  # the kubelet's words
    machine.wait_until(lambda: machine.compute() == spec and not kubelet_holds_back(launcher), PATIENCE)
    machine.wait_until(machine.migrations)
    assert launcher.cgroups() == cgroups and launcher.domain()[:2] == (0, 1) and not launcher.witnessed()


def test_more_than_the_node_has_is_infeasible(started):
    machine, launcher = started
    before = launcher.cgroups(), machine.compute()
    machine.edit(guest="4Gi")
    check_that_it_gave_up(machine, launcher, "Infeasible", *before)


def test_a_deferred_resize_is_handed_over_in_the_end(impatient, started, crowd):
    machine, launcher = started
    before = launcher.cgroups(), machine.compute()
    machine.edit(guest="1536Mi")
    check_that_it_gave_up(machine, launcher, "Deferred", *before)


def test_a_deferred_resize_goes_on_when_there_is_room(started, crowd):
    machine, launcher = started
    before = launcher.cgroups()
    machine.edit(guest="1536Mi")
    eventually(lambda: kubelet_holds_back(launcher).get("reason") == "Deferred", PATIENCE)
    assert launcher.cgroups() == before and not launcher.witnessed() and machine.hold()

    crowd.delete()
    assert outcome(machine)["reason"] == "GuestDidNotAccept"
    assert launcher.domain()[0] == 512 * MIB
    assert all(seen["compute/memory.max"] >= before["compute/memory.max"] + 512 * MIB for _, seen in launcher.witnessed())
