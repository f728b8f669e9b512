"""One cluster serves the whole run. See docs/compatibility.md for what is real here."""

import os
from pathlib import Path

import pytest

from cluster.harness.objects import policy, resource

from .machines import LOCKS, WASTED, Machine, linux_vm
from .nodes import PROGRAMS, SHARED_DISK
from .stack import Stack, wait_for


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    folder = os.environ.get("VMFIT_KUBEVIRT_BIN")
    if not folder:
        pytest.skip("VMFIT_KUBEVIRT_BIN names no folder with KubeVirt's programs; see CONTRIBUTING.md")
    missing = [name for name in (*PROGRAMS, "virt-api", "virt-controller", "crds") if not Path(folder, name).exists()]
    assert not missing, f"VMFIT_KUBEVIRT_BIN lacks {', '.join(missing)}"
    with Stack(tmp_path_factory.mktemp("stack"), folder) as running:
        yield running


@pytest.fixture
def vmfit(stack, request):
    stack.configure()
    marker = request.node.get_closest_marker("chart")
    stack.install(**(marker.kwargs if marker else {}))
    stack.api.apply(policy("locks", selector={"matchLabels": LOCKS}, locksGuestMemory="Once"))


@pytest.fixture
def namespace(stack):
    return stack.create_namespace()


@pytest.fixture
def start(stack, vmfit, namespace):
    """Takes the arguments of `linux_vm`. Does not wait."""
    started = []

    def start_one(**options):
        started.append(Machine(stack, linux_vm(namespace, **options)))
        return started[-1]

    yield start_one
    for machine in started:
        print((machine.record() or {}).get("spec"))  # pytest shows this for a test that has failed
        machine.stop()
    print(*{each["message"] for each in stack.api.list("Event", namespace) if each["type"] != "Normal"}, sep="\n")
    wait_for(lambda: not stack.api.list("Pod", namespace))
    for node in stack.nodes.values():
        node.run(f"rm -f {WASTED}")


@pytest.fixture
def claim(stack, namespace):
    """Makes a claim for the block device that both nodes have."""
    def make(name, mode):
        shape = {"accessModes": [mode], "volumeMode": "Block", "storageClassName": ""}
        on_any_node = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}]}
        stack.api.create(resource("v1", "PersistentVolume", f"{namespace}-{name}", spec={
            **shape, "capacity": {"storage": "64Mi"}, "local": {"path": SHARED_DISK}, "nodeAffinity": {"required": on_any_node}}))
        stack.api.create(resource("v1", "PersistentVolumeClaim", name, namespace, spec={
            **shape, "resources": {"requests": {"storage": "64Mi"}}, "volumeName": f"{namespace}-{name}"}))

    return make


@pytest.fixture
def boot(start):
    return lambda **options: start(**options).wait_until_booted()
