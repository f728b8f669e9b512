"""The API server applies none of these quotas to a pod's resize, so vmfit has to. Their status never catches up here."""

import json

import pytest

from cluster.harness import eventually
from cluster.harness.external_quotas import aaq, aaq_quota, cluster_quota, defined
from cluster.harness.install import NAMESPACE
from cluster.harness.objects import WITH_GPU, resource, vm

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture(scope="module", autouse=True)
def kinds(cluster):
    with defined(cluster.api):
        yield


@pytest.fixture
def run(stage, namespace):
    """These cannot migrate, so a growth that is refused stays undone."""
    stage.install()
    return lambda name="db", home=namespace: stage.run(vm(home, name, **WITH_GPU))


def is_refused(machine):
    message = machine.reaches("NeedsRestart", "PodResizeRefused")
    assert machine.growth() == {}
    return message


def test_a_pod_grows_only_as_far_as_a_cluster_quota_allows(namespace, temporary, run):
    temporary(cluster_quota([namespace], {"requests.memory": "10Gi"}, {"requests.memory": "7Gi"}))
    temporary(cluster_quota(["elsewhere"], {"requests.memory": "0"}, {}, name="other"))
    machine = run()
    machine.edit("6Gi")
    assert "the ClusterResourceQuota shared has no room for its pod: requests.memory needs 4Gi more; 3Gi of 10Gi is free" in (
        is_refused(machine))
    machine.edit("4Gi")
    machine.is_resized_in_place("4Gi", 2)


def test_overhead_alone_is_held_to_a_quota_that_has_no_status_yet(api, namespace, temporary, run):
    api.patch(api.get("Namespace", namespace), {"metadata": {"annotations": {"team": "blue"}}})
    temporary(resource("quota.openshift.io/v1", "ClusterResourceQuota", "new", spec={
        "selector": {"annotations": {"team": "blue"}}, "quota": {"hard": {"requests.memory": "4Gi"}}}))
    machine = run()
    api.patch(machine.instance(), {"metadata": {"annotations": {"overhead.vmfit.io/backup": "1Gi"}}})
    assert "requests.memory needs 1Gi more" in is_refused(machine)


@pytest.mark.parametrize("accounting, key, allowed", [
    ("VmiPodUsage", "requests.memory", False), ("VirtualResources", "requests.memory", True),
    ("VirtualResources", "limits.cpu", False), ("DedicatedVirtualResources", "limits.cpu", True),
    ("DedicatedVirtualResources", "cpu/vmi", False)])
def test_aaq_counts_a_launcher_as_it_is_set_to(api, namespace, temporary, run, accounting, key, allowed):
    temporary(aaq(accounting))
    api.create(aaq_quota(namespace, {key: "4Gi" if "memory" in key else "3"}, {key: "0"}))
    machine = run()
    size = ("4Gi", 2) if "memory" in key else ("2Gi", 4)
    machine.edit(*size)
    if allowed:
        machine.is_resized_in_place(*size)
    else:
        assert f"the ApplicationAwareResourceQuota own has no room for its pod: {key} needs" in is_refused(machine)


@pytest.mark.parametrize("kind, key, hard", [("ClusterResourceQuota", "requests.memory", "10Gi"),
                                             ("ApplicationAwareClusterResourceQuota", "requests.memory/vmi", "7Gi")])
def test_of_two_vms_that_grow_at_once_one_gets_the_last_room(cluster, namespace, temporary, run, kind, key, hard):
    homes = [namespace, cluster.create_namespace(f"{namespace}-b")]
    temporary(cluster_quota(homes, {key: hard}, {key: "4Gi"}, kind))
    machines = [run(home=home) for home in homes]
    for machine in machines:
        machine.kubelet = "Deferred"  # so the first has its pod's spec, and nothing else, when the second is judged
    for machine in machines:
        machine.edit("4Gi")
    [refused] = eventually(lambda: [each for each in machines if each.resize().get("phase") == "NeedsRestart"])
    assert f"the {kind} shared has" in is_refused(refused)
    [other] = [each for each in machines if each is not refused]
    other.kubelet = None
    other.is_resized_in_place("4Gi", 2)


def test_a_kind_of_quota_that_may_not_be_read_allows_no_growth(api, stage, run):
    machine = run()
    stage.spoil()
    role = api.get("ClusterRole", "vmfit-controller")
    api.update({**role, "rules": [each for each in role["rules"] if each["apiGroups"] != ["quota.openshift.io"]]})
    review = resource("authorization.k8s.io/v1", "SubjectAccessReview", "", spec={
        "user": f"system:serviceaccount:{NAMESPACE}:vmfit-controller",
        "resourceAttributes": {"verb": "list", "group": "quota.openshift.io", "resource": "clusterresourcequotas"}})
    eventually(lambda: not api.create(review)["status"]["allowed"])
    machine.edit("4Gi")
    assert "may not list clusterresourcequotas" in is_refused(machine)


def test_the_command_foresees_it_for_a_tenant_too(cluster, api, namespace, temporary, run):
    def forecast(*flags):
        done = cluster.vmfit("resize", "vm/db", "-n", namespace, "--memory=6Gi", "--dry-run", "-o", "json", *flags)
        return done.returncode, json.loads(done.stdout)

    sizes = [namespace], {"requests.memory": "10Gi"}, {"requests.memory": "7Gi"}
    temporary(cluster_quota(*sizes))
    api.create(cluster_quota(*sizes, kind="AppliedClusterResourceQuota"))
    api.create(resource(f"{RBAC}/v1", "Role", "all", namespace, rules=[
        {"apiGroups": ["", "kubevirt.io", "vmfit.io", "quota.openshift.io"], "resources": ["*"], "verbs": ["get", "list"]}]))
    api.create(resource(f"{RBAC}/v1", "RoleBinding", "all", namespace, subjects=[{"kind": "User", "name": "tenant"}],
                        roleRef={"apiGroup": RBAC, "kind": "Role", "name": "all"}))
    run()
    for flags in ([], ["--as=tenant"]):
        status, report = forecast(*flags)
        assert status == 1 and "ClusterResourceQuota shared has no room" in report["message"] and "; 3Gi of" in report["message"]
    assert any("applicationawareresourcequotas" in each for each in report["assumptions"])
