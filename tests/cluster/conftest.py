"""One control plane serves the whole run. Each test gets its own namespace and its own vmfit."""

import contextlib
import itertools
import os

import pytest

from cluster.harness import Installation, kubevirt_for
from cluster.harness.fresh_cluster import fresh_cluster
from cluster.harness.measured import MeasuredFleet
from cluster.harness.stage import Stage

_serial = itertools.count(1)


def pytest_report_header():
    return f"KubeVirt: {os.environ.get('VMFIT_KUBEVIRT_BIN', 'a stand-in')}"


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """The control plane, with vmfit's CRDs. Every program's log is in `cluster.folder`."""
    with fresh_cluster(tmp_path_factory.mktemp("cluster")) as control_plane:
        yield control_plane


@pytest.fixture(scope="session")
def shared_kubevirt(cluster):
    return kubevirt_for(cluster)


@pytest.fixture
def kubevirt(shared_kubevirt):
    """KubeVirt 1.9.0 with no feature gates, until the test calls `configure`."""
    shared_kubevirt.configure()
    return shared_kubevirt


@pytest.fixture
def api(cluster):
    return cluster.api


@pytest.fixture
def namespace(cluster):
    return cluster.create_namespace(f"test-{next(_serial)}")


@pytest.fixture
def temporary(api):
    """Creates an object and deletes it after the test: for cluster-scoped ones, such as policies."""
    created = []
    yield lambda item: created.append(api.create(item)) or created[-1]
    for item in created:
        api.delete(item)


@pytest.fixture
def chart(cluster, kubevirt):
    """Applies the chart with these values, and starts nothing."""
    installations = []
    yield lambda values=None: installations.append(Installation(cluster, values)) or installations[-1]
    for installation in installations:
        installation.remove()


@pytest.fixture
def install(chart):
    """Applies the chart with these values, and returns once the API server calls its webhook."""
    return lambda values=None: chart(values).start()


@pytest.fixture
def measured(cluster, kubevirt):
    """Takes an Installation that has the agent, and returns a MeasuredFleet."""
    if kubevirt.real:
        pytest.skip("these VMs get their launchers from the test, and virt-controller would add its own")
    with contextlib.ExitStack() as stack:
        yield lambda installation: stack.enter_context(MeasuredFleet(cluster, installation.manifests, kubevirt.controller))


@pytest.fixture(scope="module")
def shared_stage(cluster, shared_kubevirt):
    with Stage(cluster, shared_kubevirt) as running:
        yield running


@pytest.fixture
def stage(shared_stage):
    """For resizes. Call `install`, then `run`."""
    shared_stage.configure()
    yield shared_stage
    shared_stage.clear()
