"""One machine and one control plane serve the whole run. See docs/agent.md for what is real here."""

import itertools
import subprocess

import pytest

from cluster.harness import ROOT, VMFIT, ControlPlane, Installation, StandInKubeVirt
from cluster.harness.install import definitions
from cluster.harness.objects import policy

from . import machine
from .kubelet import API_SERVICE, IMAGE, SAMPLE_SECONDS, Agent, Node
from .launcher import Launcher, vdpa_vmi

_serial = itertools.count(1)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster"), hosts=[machine.HOST, API_SERVICE]) as control_plane:
        control_plane.api.define(*definitions())
        control_plane.api.apply(policy("vdpa", devices={"bindingPlugin": "simulated"},
                                       memory={"perVM": "32Mi"}, locksGuestMemory="PerDevice"))
        yield control_plane


@pytest.fixture(scope="session")
def kubevirt(cluster):
    stand_in = StandInKubeVirt(cluster)
    stand_in.configure(gates=["ReservedOverheadMemlock"], update_methods=["LiveMigrate"],
                       network={"binding": {"simulated": {}}})
    return stand_in


@pytest.fixture(scope="session")
def booted(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    tools = subprocess.check_output([ROOT / "scripts/cluster-tools", "kubelet"], text=True).strip()
    built = machine.build(f"{tools}/kubelet", folder)
    subprocess.run([ROOT / "scripts/image", f"--binary={VMFIT}", f"--name={IMAGE['repository']}:{IMAGE['tag']}",
                    f"--output={folder}/image.tar"], check=True)
    with machine.Machine(built, folder, payload=folder / "image.tar") as running:
        yield Node(running, cluster)


@pytest.fixture
def pods(booted):
    """Those to delete after the test."""
    started = []
    yield started
    print(booted.logs())  # pytest shows this for a test that has failed
    for pod in reversed(started):
        if booted.api.find("Pod", pod.name, pod.namespace):
            pod.delete()


@pytest.fixture
def node(booted, pods):
    return booted


@pytest.fixture
def namespace(cluster):
    return cluster.create_namespace(f"test-{next(_serial)}")


class Deployment:
    """The chart with the webhook on the host. Starting a pod is slow, so tests with equal values share one."""

    def __init__(self, cluster, node):
        self._cluster, self._node = cluster, node
        self._wanted = self._installation = self._agent = None

    def ensure(self, running=True, resize=None, rescue=None, **values):
        """Returns the agent. By default a gate waits for it as long as the chart allows."""
        values = {"image": IMAGE, "resize": resize or {}, "rescue": rescue or {},
                  "agent": {"enabled": True, "gateSeconds": 200, "sampleSeconds": SAMPLE_SECONDS, **values}}
        if self._wanted != (running, values):
            if self._agent:
                self._agent.delete()
            if self._installation:
                self._installation.remove()
            self._wanted = self._agent = None
            self._installation = Installation(self._cluster, values).start()
            self._agent = Agent(self._node, self._installation) if running else None
            self._wanted = (running, values)
        return self._agent


@pytest.fixture(scope="session")
def deploy(cluster, kubevirt, booted):
    return Deployment(cluster, booted).ensure


@pytest.fixture
def launch(node, kubevirt, namespace, pods):
    """A launcher for a VM with two vDPA interfaces."""
    def start(memory=None, **options):
        item = vdpa_vmi(namespace, f"vm-{next(_serial)}", **(memory or {}))
        pods.append(Launcher(node, kubevirt, item, **options))
        return pods[-1]

    return start
