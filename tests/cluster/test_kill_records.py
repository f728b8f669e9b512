"""The agent's KillRecords, on the real API server with the chart's account. The cgroups are plain files."""

import json
import shutil
from datetime import datetime, timedelta, timezone

import pytest

from cluster.harness import VMFIT, ApiError, StandInKubeVirt, eventually, free_port
from cluster.harness.install import NAMESPACE
from cluster.harness.objects import resource, vm, vmi
from cluster.harness.virt_controller import instance_of

NODE = "node-of-kills"
LIMIT = 2324 << 20


def stamp(**ago):
    return (datetime.now(timezone.utc) - timedelta(**ago)).strftime("%Y-%m-%dT%H:%M:%SZ")


@pytest.fixture
def start_agent(cluster, chart, tmp_path):
    chart({"agent": {"enabled": True}})
    (tmp_path / "kubepods").mkdir()
    (tmp_path / "cgroup.controllers").touch()
    token = cluster.api.service_account_token(NAMESPACE, "vmfit-agent")
    agents = []

    def start():
        agent = cluster.spawn(f"agent-{tmp_path.name}-{len(agents)}", [
            VMFIT, "agent", f"--node={NODE}", f"--cgroup-mount={tmp_path}", "--sample-interval=100ms",
            f"--status-listen=127.0.0.1:{free_port()}",
            f"--kubeconfig={cluster.write_kubeconfig('agent-of-kills', token)}"])
        agents.append(agent)
        return agent

    yield start
    for agent in agents:
        agent.kill()


class Launcher:
    """A VMI and its running pod, with the parts of virt-controller, the kubelet and the kernel played by hand."""

    def __init__(self, api, kubevirt, cgroups, namespace, name="db", listed=True, owned=True):
        if kubevirt.real:
            pytest.skip("real virt-controller would make a launcher of its own")
        self.api, self.name, self.namespace = api, name, namespace
        self.machine = api.create(vm(namespace, name)) if owned else None
        bare = vmi(namespace, name)
        self.instance = api.create(instance_of(self.machine, bare["spec"]) if owned else bare)
        manifest = StandInKubeVirt.launcher_of(self.instance)
        manifest["spec"]["nodeName"] = NODE
        manifest["spec"]["containers"][0]["resources"]["limits"] = {"memory": str(LIMIT)}
        self.pod = kubevirt.controller.create(manifest)
        uid = self.pod["metadata"]["uid"]
        self.cgroup = cgroups / f"kubepods/burstable/pod{uid}"
        (self.cgroup / "c0").mkdir(parents=True)
        (self.cgroup / "c0/memory.peak").write_text(f"{LIMIT}\n")
        self.count(0)
        if listed:
            api.patch(self.instance, {"status": {"activePods": {uid: NODE}}})
        self.set_state({"running": {}})

    def count(self, kills):
        """In place, for inotify's sake. Unlike the kernel's, a file that is rewritten is empty for a moment."""
        for cgroup in (self.cgroup / "c0", self.cgroup):
            (cgroup / "memory.events").write_text(f"max 9\noom {kills}\noom_kill {kills}\n")

    def set_state(self, state, phase="Running"):
        self.api.patch(self.pod, {"status": {"phase": phase, "containerStatuses": [{
            "name": "compute", "containerID": "containerd://c0", "state": state, "ready": phase == "Running",
            "restartCount": 0, "image": "", "imageID": ""}]}}, "status")

    def end(self):
        shutil.rmtree(self.cgroup)
        self.set_state({"terminated": {"reason": "OOMKilled", "exitCode": 137, "containerID": "containerd://c0",
                                       "finishedAt": stamp()}}, "Failed")

    def record(self):
        return self.api.find("KillRecord", self.name, self.namespace)


@pytest.fixture
def launch(api, kubevirt, namespace, tmp_path):
    return lambda *arguments, **options: Launcher(api, kubevirt, tmp_path, namespace, *arguments, **options)


def caught_up(launch, name):
    """The agent works in order, so once this kill is written, all earlier ones are."""
    marker = launch(name)
    marker.end()
    eventually(marker.record)


def test_a_kill_is_counted_once_and_its_record_goes_with_the_vm(cluster, api, namespace, start_agent, launch):
    agent = start_agent()
    launcher = launch()
    caught_up(launch, "started")  # until then, the agent may not know which containers run
    kills = iter(range(1, 10_000))
    # Counts from before the agent met the pod are not news to it.
    first = eventually(lambda: launcher.count(next(kills)) or launcher.record())
    assert {key: first["spec"]["last"][key] for key in ("node", "container", "limit", "containerPeakBytes")} == {
        "node": NODE, "container": "compute", "limit": "Container", "containerPeakBytes": LIMIT}

    launcher.end()
    caught_up(launch, "before-restart")
    agent.kill()
    start_agent()
    caught_up(launch, "restarted")
    api.delete(launcher.instance)
    assert launcher.record()["spec"] == first["spec"] and first["spec"]["count"] == 1

    eventually(lambda: not api.list("Pod", namespace, fieldSelector=f"metadata.name={first['spec']['last']['pod']}"), 90)
    [cause] = json.loads(cluster.vmfit("why", "vm/db", "-n", namespace, "-o", "json").stdout)["causes"]
    assert cause["source"] == "KillRecord db" and "at its limit of 2324Mi" in cause["message"]

    api.delete(launcher.machine)
    eventually(lambda: not launcher.record(), timeout=90)


def test_a_kill_while_the_agent_was_away_is_taken_from_the_status_of_a_true_launcher(start_agent, launch):
    stranger, launcher = launch("a-stranger", listed=False), launch("bare", owned=False)
    stranger.end()
    launcher.end()

    start_agent()

    record = eventually(launcher.record)
    assert record["spec"]["last"]["limit"] == "Unknown" and record["spec"]["last"]["containerLimitBytes"] == LIMIT
    assert record["metadata"]["labels"] == {"vmfit.io/expiring": "true"}
    assert not stranger.record()


def old_record(namespace, name, days, labels=None):
    return resource("vmfit.io/v1alpha1", "KillRecord", name, namespace, labels, spec={
        "count": 1, "last": {"time": stamp(days=days), "pod": name, "limit": "Pod", "node": "gone"}})


def test_only_old_records_without_an_owner_expire(api, namespace, start_agent):
    expiring = {"vmfit.io/expiring": "true"}
    for name, days, labels in [("recent", 6, expiring), ("owned", 9, None), ("old", 8, expiring)]:
        api.create(old_record(namespace, name, days, labels))

    start_agent()

    eventually(lambda: [item["metadata"]["name"] for item in api.list("KillRecord", namespace)] == ["owned", "recent"])


def test_a_namespaces_administrator_may_read_records_but_not_write_them(api, namespace, chart):
    chart()
    api.create(resource("rbac.authorization.k8s.io/v1", "RoleBinding", "tenant", namespace,
                        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "admin"},
                        subjects=[{"kind": "User", "name": "tenant"}]))
    tenant = api.impersonating("tenant")

    eventually(lambda: tenant.list("KillRecord", namespace) == [], ignoring=[ApiError])
    assert "forbidden" in tenant.refusal(old_record(namespace, "db", 0))
