"""One control plane serves the whole run. Each test boots a guest. See docs/agent.md for what is real here."""

import contextlib
import itertools
import os

import pytest

from cluster.harness import ControlPlane, kubevirt_for
from cluster.harness.install import definitions

from .rig import running_guest

_serial = itertools.count(1)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    assert os.geteuid() == 0, "the guest tier needs root, to give each launcher a user and namespaces of its own"
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as control_plane:
        control_plane.api.define(*definitions())
        yield control_plane


@pytest.fixture(scope="session")
def kubevirt(cluster):
    return kubevirt_for(cluster)


@pytest.fixture
def api(cluster):
    return cluster.api


@pytest.fixture
def boot(cluster, kubevirt):
    """Takes the chart's `resize` values, and those under `autoscale`."""
    with contextlib.ExitStack() as stack:
        yield lambda **values: stack.enter_context(
            running_guest(cluster, kubevirt, cluster.create_namespace(f"test-{next(_serial)}"), **values))
