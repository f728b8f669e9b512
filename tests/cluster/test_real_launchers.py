"""`vmfit explain` against the launchers and migration targets that the real virt-controller makes for generated VMs.

With VMFIT_RECORD=1 it also writes that release's answers to tests/data/launchers. The scheduler, the kubelet and
virt-handler are stand-ins.
"""

import json
import os

import pytest

from cluster.harness import ControlPlane, kubevirt_for
from cluster.harness.launcher_recorder import LauncherRecorder
from scheduling import launcher_answers
from scheduling.launcher_cases import CLUSTERS
from scheduling.launcher_comparison import differences
from scheduling.objects import as_stream

pytestmark = pytest.mark.skipif("VMFIT_KUBEVIRT_BIN" not in os.environ, reason="needs the real virt-api and virt-controller")


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    """One of its own, because any other node or VMI could change the TSC frequency."""
    with ControlPlane(tmp_path_factory.mktemp("launchers")) as running:
        yield running


@pytest.fixture(scope="module")
def recorder(control_plane):
    return LauncherRecorder(control_plane, kubevirt_for(control_plane))


@pytest.mark.parametrize("generated", CLUSTERS, ids=lambda each: each.name)
def test_the_real_pods_are_as_predicted(control_plane, recorder, generated):
    def explain(objects):
        return json.loads(control_plane.vmfit("explain", "-f", "-", "-o", "json", stdin=as_stream(objects)).stdout)["items"]

    lines = recorder.record(generated)
    if os.environ.get("VMFIT_RECORD"):
        launcher_answers.write(lines)
    assert differences(explain, lines, recorder.release) == {}
