"""A kind that vmfit cannot follow costs only what depends on it. Here its right is taken out of the chart's role."""

import copy
import json
import re
import signal
from resource import RLIMIT_MEMLOCK, prlimit

import pytest

from cluster.harness import ApiError, eventually
from cluster.harness.install import NAMESPACE, definitions
from cluster.harness.kubelet import container_id
from cluster.harness.load import attach, set_ratio
from cluster.harness.measured import wait_until_measured
from cluster.harness.network import FaultyNetwork
from cluster.harness.objects import GUARANTEED, amount, limit_range, policy, resource, resources_of, vm, vm_of_instancetype, vmi

GIB = 1 << 30
AGENT = {"agent": {"enabled": True}}
UNRELATED = ["cdiconfigs", "nodes", "resourcequotas", "runtimeclasses", "network-attachment-definitions",
             "virtualmachineinstancetypes", "virtualmachineclusterpreferences"]


def forbid(api, vmfit, part, *plurals):
    role = copy.deepcopy(vmfit.manifest("ClusterRole", f"vmfit-{part}"))
    group = next(rule["apiGroups"][0] for rule in role["rules"] if plurals[0] in rule["resources"])
    for rule in role["rules"]:
        rule["resources"] = [each for each in rule["resources"] if each not in plurals] or ["nothing"]
    api.apply(role)
    review = {"spec": {"user": f"system:serviceaccount:{NAMESPACE}:vmfit-{part}",
                       "resourceAttributes": {"verb": "list", "group": group, "resource": plurals[0]}}}
    eventually(lambda: not api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"])


def wait_until_stale(replica, *plurals):
    def named():
        code, text = replica.status("/readyz")
        return code == 200 and all(f"the watch of {plural} is forbidden" in text for plural in plurals)

    eventually(named, timeout=10, ignoring=[OSError])


def given(api, namespace):
    """The overhead that a new VMI gets, and the warnings."""
    created = api.create(vmi(namespace), dry_run=True)
    return json.loads(created["metadata"].get("annotations", {}).get("vmfit.io/ledger", "{}")), list(created.warnings)


def lock_limit_of(process):
    return prlimit(process.pid, RLIMIT_MEMLOCK)[0]


@pytest.fixture
def backup(temporary):
    return temporary(policy("backup", memory={"perVM": "1Gi"}))


def test_the_webhook_works_without_the_kinds_that_a_decision_does_not_need(cluster, api, namespace, chart, backup):
    set_ratio(api, namespace, 2)
    strict = cluster.create_namespace(f"{namespace}-strict", {"vmfit.io/enforce": "true"})
    api.create(limit_range(strict, max={"memory": "1Gi"}))
    vmfit = chart()
    forbid(api, vmfit, "webhook", *UNRELATED)
    wait_until_stale(vmfit.start_replica(port=vmfit.port), *UNRELATED)
    vmfit.wait_until_called()

    assert attach(api, namespace) == "40M"
    ledger, warnings = given(api, namespace)
    assert "policy/backup" in str(ledger)
    assert sorted(re.findall(r"the watch of (\S+)", str(warnings))) == ["nodes", "resourcequotas"]
    assert "limitrange-max" in api.refusal(vm(strict))


def test_a_kind_whose_list_always_fails_keeps_a_replica_from_starting_only_if_sizes_depend_on_it(cluster, chart):
    vmfit = chart({"certificate": {"source": "secret", "secretName": "tls", "caBundle": cluster.authority.cert.read_text()}})
    vmfit.give_paths()
    with FaultyNetwork(cluster, vmfit.token) as network, FaultyNetwork(cluster, vmfit.token) as other:
        def start(way, plural):
            way.divert = lambda path: 400 if plural in path else path
            return vmfit.start_replica(f"--kubeconfig={way.kubeconfig}", f"--tls-cert-file={cluster.serving.cert}",
                                       f"--tls-key-file={cluster.serving.key}")

        without_policies = start(other, "overheadpolicies")
        eventually(lambda: without_policies.metric("vmfit_cache_synced"), ignoring=[OSError])
        replica = start(network, "cdiconfigs")
        assert replica.wait_until_ready().status("/readyz")[1] == "ok\nthe watch of cdiconfigs is starting\n"
        # By now this one too has waited its 10 s, and it would give no VM its overhead.
        assert without_policies.status("/readyz") == (503, "not ready, because the watch of overheadpolicies is starting\n")


def test_a_vm_gets_its_overhead_on_the_pod_where_kubevirt_was_never_seen(api, namespace, kubevirt, chart, backup):
    vmfit = chart()
    forbid(api, vmfit, "webhook", "kubevirts", "namespaces")
    vmfit.start()
    _, launcher = kubevirt.start(vmi(namespace))
    assert amount(resources_of(launcher, "compute")["requests"]["memory"]) > 3 * GIB


def test_nobody_is_refused_on_old_facts(cluster, api, namespace, chart):
    cluster.create_namespace(namespace, {"vmfit.io/enforce": "true"})
    cluster.set_quota(namespace, {"requests.memory": "1Gi"})
    vmfit = chart().start("--watch-period=1s")
    running = vm(namespace, run_strategy="Always")
    assert "quota-exceeded" in api.refusal(running)

    forbid(api, vmfit, "webhook", "resourcequotas", "virtualmachineinstancetypes")
    wait_until_stale(vmfit.replicas[0], "resourcequotas", "virtualmachineinstancetypes")
    cluster.set_quota(namespace, {"requests.memory": "100Gi"})
    api.create(resource("instancetype.kubevirt.io/v1beta1", "VirtualMachineInstancetype", "new", namespace,
                        spec={"cpu": {"guest": 1}, "memory": {"guest": "1Gi"}}))
    for item, plural in [(running, "resourcequotas"), (vm_of_instancetype(namespace, "new"), "virtualmachineinstancetypes")]:
        warnings = eventually(lambda: api.create(item, dry_run=True), ignoring=[ApiError]).warnings
        assert all("the watch of" in each for each in warnings) and plural in str(warnings)


def test_a_vm_gets_its_overhead_from_the_last_state_seen(api, namespace, kubevirt, chart, backup):
    vmfit = chart().start("--watch-period=1s")
    _, before = kubevirt.start(vmi(namespace, "before"))
    plurals = "overheadpolicies", "kubevirts", "namespaces", "limitranges"
    forbid(api, vmfit, "webhook", *plurals)
    wait_until_stale(vmfit.replicas[0], *plurals)

    _, after = kubevirt.start(vmi(namespace, "after"))
    assert resources_of(after, "compute") == resources_of(before, "compute")
    assert amount(resources_of(after, "compute")["requests"]["memory"]) > 3 * GIB
    assert "the watch of overheadpolicies is forbidden" in str(given(api, namespace)[1])
    assert vmfit.metric("vmfit_webhook_requests_total", outcome="not-synced") > 0


@pytest.mark.parametrize("version", ["latest", "sha256:" + "5e" * 32], ids=["tag", "digest"])
def test_a_kubevirt_that_names_no_release_is_served(cluster, api, namespace, kubevirt, install, backup, version):
    def assumed():
        done = cluster.vmfit("explain", "--live", "-f", "-", stdin=json.dumps(vm(namespace)))
        assert done.returncode == 0, done.stderr
        return " ".join(done.stdout.split())

    kubevirt.configure(version=version)
    install()
    ledger, warnings = given(api, namespace)
    assert "policy/backup" in str(ledger) and "unchecked" not in str(warnings)
    assert "is 1.9.0, the newest release" in assumed()
    assert "names no release" in " ".join(cluster.vmfit("doctor").stdout.split())

    stored = api.get("KubeVirt", "kubevirt", "kubevirt")
    api.patch(stored, {"status": {"operatorVersion": "v1.6.2-14-g0a1b2c3"}}, "status")
    try:
        assert "is v1.6.2-14-g0a1b2c3, the release of its operator" in assumed()
    finally:
        api.patch(stored, {"status": {"operatorVersion": None}}, "status")


@pytest.mark.parametrize("edit", [{"locksGuestMemory": "PerQueue"}, {"memory": {"perVM": (1 << 63) - 1}}], ids=["new", "huge"])
def test_webhook_and_agent_both_ignore_a_policy_that_has_become_unreadable(api, namespace, install, measured, temporary, edit):
    def lock_needed():
        return re.findall(r"^vmfit_vm_lock_needed_bytes\{", agent.get("/metrics"), re.MULTILINE)

    locking = temporary(policy("locking", memory={"perVM": "1Gi"}, locksGuestMemory="Once"))
    vmfit = install(AGENT)
    fleet = measured(vmfit)
    fleet.add_vm(namespace, "locks", "node-a")
    agent = fleet.add_agent("node-a")
    eventually(lock_needed)

    (definition,) = [each for each in definitions() if each["spec"]["names"]["kind"] == "OverheadPolicy"]
    of_another_release = copy.deepcopy(definition)
    of_another_release["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {
        "type": "object", "x-kubernetes-preserve-unknown-fields": True}
    api.apply(of_another_release)
    try:
        eventually(lambda: api.patch(locking, {"spec": edit}), ignoring=[ApiError])
        eventually(lambda: not given(api, namespace)[0])
        eventually(lambda: not lock_needed(), timeout=10)
        wait_until_measured(agent, 1)
    finally:
        api.delete(locking)
        api.apply(definition)


def test_without_policies_the_agent_measures_but_opens_no_gate(cluster, api, namespace, chart, measured):
    vmfit = chart(AGENT)
    forbid(api, vmfit, "agent", "overheadpolicies", "runtimeclasses")
    fleet = measured(vmfit)
    pod = fleet.add_vm(namespace, "db", "node-a")
    gate = cluster.spawn("gate", ["prlimit", "--memlock=0:", "sleep", "60"])
    eventually(lambda: lock_limit_of(gate) == 0)
    (fleet.folder / f"proc/{gate.pid}").mkdir()
    (fleet.folder / f"proc/{gate.pid}/comm").write_text("vmfit\n")
    cgroup = fleet.cgroup(pod).with_name(container_id(pod, "vmfit-gate"))
    cgroup.mkdir()
    (cgroup / "cgroup.procs").write_text(f"{gate.pid}\n")
    (compute,) = pod["status"]["containerStatuses"]
    closed = {**compute, "name": "vmfit-gate", "containerID": f"containerd://{cgroup.name}", "ready": False}
    api.patch(pod, {"status": {"containerStatuses": [compute, closed]}}, "status")

    agent = fleet.add_agent("node-a")
    wait_until_measured(agent, 1)
    assert "OverheadPolicy: forbidden" in agent.get("/readyz")
    assert 'vmfit_cache_synced{kind="OverheadPolicy"} 0' in agent.get("/metrics")
    assert lock_limit_of(gate) == 0

    api.apply(vmfit.manifest("ClusterRole", "vmfit-agent"))
    eventually(lambda: lock_limit_of(gate) > 0)
    gate.kill()


class TestResizes:
    """Last, because a stage keeps its installation until the module ends."""

    @staticmethod
    def restart_without(api, stage, part, *plurals):
        vmfit = stage.vmfit
        stage.spoil()
        forbid(api, vmfit, part, *plurals)
        replica = (vmfit.replicas if part == "webhook" else vmfit.controllers)[0]
        replica.process.signal(signal.SIGTERM if part == "controller" else signal.SIGKILL)
        replica.process.wait()
        replica.process.start()
        wait_until_stale(replica, *plurals)
        eventually(vmfit.leader)

    def test_a_vm_is_resized_in_place_without_unrelated_kinds(self, api, namespace, stage):
        stage.install()
        machine = stage.run(vm(namespace, **GUARANTEED))
        self.restart_without(api, stage, "controller", "resourcequotas")
        self.restart_without(api, stage, "webhook", "limitranges", *UNRELATED)
        machine.edit("4Gi")
        machine.is_resized_in_place("4Gi", 2)

    def test_no_pod_is_resized_past_a_limit_range_that_cannot_be_seen(self, api, namespace, stage):
        vmfit = stage.install()
        machine = stage.run(vm(namespace))
        self.restart_without(api, stage, "controller", "limitranges")
        machine.edit("4Gi")
        eventually(lambda: "no pod is resized while the watch of limitranges" in vmfit.controllers[0].process.log.read_text())
        assert not machine.growth()
        api.apply(vmfit.manifest("ClusterRole", "vmfit-controller"))
        machine.is_resized_in_place("4Gi", 2)
