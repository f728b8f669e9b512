"""How the node agent's commands refuse bad settings. tests/node runs them."""
import json

import pytest


@pytest.fixture
def kubeconfig(tmp_path):
    path = tmp_path / "kubeconfig"
    path.write_text(json.dumps({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}]}))
    return f"--kubeconfig={path}"


@pytest.mark.parametrize("arguments, cause", [
    (["agent"], "--node is required"),
    (["agent", "--node=a", "--sample-interval=often"], "--sample-interval"),
    (["gate", "--time-limit=soon"], "--time-limit"),
    (["webhook", "--agent"], "--agent needs --gate-image"),
])
def test_a_bad_flag_is_named(vmfit, arguments, cause):
    outcome = vmfit(*arguments)
    assert outcome.status == 2 and cause in outcome.err


def test_the_agent_does_not_run_where_it_could_find_no_pod(vmfit, kubeconfig, tmp_path):
    arguments = ["agent", "--node=a", kubeconfig, f"--cgroup-mount={tmp_path}"]
    assert "is not a cgroup file system" in vmfit(*arguments).err
    (tmp_path / "cgroup.controllers").touch()
    outcome = vmfit(*arguments)
    assert outcome.status == 2 and "the kubelet's cgroupRoot" in outcome.err
