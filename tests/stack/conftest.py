"""One cluster serves the whole run. See docs/compatibility.md for what is real here."""

import itertools
import os
from pathlib import Path

import pytest

from cluster.harness.objects import policy

from .machines import Machine, linux_vm
from .nodes import PROGRAMS
from .stack import Stack

_serial = itertools.count(1)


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
def vmfit(stack):
    stack.configure()
    stack.install()
    stack.api.apply(policy("locks", selector={"matchLabels": {"locks": "true"}}, locksGuestMemory="Once"))


@pytest.fixture
def namespace(stack):
    """Its quota has KubeVirt give each launcher a memory limit, of the same size as its request."""
    name = stack.cluster.create_namespace(f"test-{os.getpid()}-{next(_serial)}",
                                          {"alpha.kubevirt.io/auto-memory-limits-ratio": "1"})
    stack.cluster.set_quota(name, {"limits.memory": "100Gi"})
    return name


@pytest.fixture
def start(stack, vmfit, namespace):
    """Takes the arguments of `linux_vm`. Does not wait."""
    started = []

    def start_one(**options):
        started.append(Machine(stack, linux_vm(namespace, **options)))
        return started[-1]

    yield start_one
    for machine in started:
        print(machine.record(), *(each["message"] for each in stack.api.list("Event", namespace) if each["type"] != "Normal"),
              sep="\n")  # pytest shows this for a test that has failed
        machine.delete()


@pytest.fixture
def boot(start):
    return lambda **options: start(**options).wait_until_booted()
