"""Nodes, drains and the quotas beyond memory, as the commands and the webhook read them from the API server."""

import json

import pytest

from cli.manifests import claim, worker
from cluster.harness import StandInKubeVirt, eventually
from cluster.harness.fresh_cluster import fresh_cluster
from cluster.harness.objects import container, pod, resource, vm, vmi

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One of its own: these answers count every pod and VM, and other tests leave theirs behind."""
    with fresh_cluster(tmp_path_factory.mktemp("drains")) as control_plane:
        yield control_plane


@pytest.fixture(scope="module")
def shared_kubevirt(cluster):
    return StandInKubeVirt(cluster)


@pytest.fixture
def add(api):
    """Creates an object, and deletes it at once after the test, since no kubelet would end a pod."""
    created = []
    yield lambda item: created.append(api.create(item)) or created[-1]
    for item in created:
        api.delete(item, gracePeriodSeconds=0)


@pytest.fixture
def nodes(api, add):
    for name, memory in [("a", "16Gi"), ("b", "8Gi")]:
        api.patch(add(worker(name, memory)), {"spec": {"taints": None}})  # a new node is tainted as not ready


@pytest.fixture
def database(add, namespace, kubevirt, nodes):
    """A VMI of 4Gi on node a, which migrates when it is evicted."""
    instance = vmi(namespace, guest="4Gi")
    instance["spec"]["evictionStrategy"] = "LiveMigrate"
    launcher = kubevirt.launcher_of(add({**instance, "status": {"phase": "Running", "nodeName": "a"}}))
    launcher["spec"]["nodeName"] = "a"
    add(launcher)


def crowd(cluster, add, namespace):
    """Another team's pod leaves node b with 2Gi."""
    return add(pod(cluster.create_namespace(f"{namespace}-other"), [container("main", {"memory": "6Gi"})], nodeName="b"))


def run(cluster, *arguments, **options):
    done = cluster.vmfit(*arguments, "-o", "json", **options)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def verdicts(report):
    return [(each["rule"], each["severity"], each["phase"]) for each in report["findings"]]


def test_can_drain_and_check_see_the_pods_of_other_namespaces(cluster, add, namespace, database):
    def drain():
        [node] = run(cluster, "can-drain", "a")["nodes"]
        return node["verdict"], [(each["namespace"], each["name"], each["outcome"], each["target"]) for each in node["vms"]]

    assert drain() == ("drains", [(namespace, "db", "migrates", "b")])
    assert verdicts(run(cluster, "check", "-n", namespace)) == []
    crowd(cluster, add, namespace)
    assert drain() == ("stuck", [(namespace, "db", "blocks", None)])
    assert verdicts(run(cluster, "check", "-n", namespace)) == [("nodes-full", "error", "migration")]


def test_what_the_error_says_to_save_gives_the_same_answer(cluster, add, namespace, database):
    crowd(cluster, add, namespace)
    kinds = "nodes,ns,pods,virtualmachines,virtualmachineinstances,pvc,pv,quota,limits,kubevirt"
    saved = cluster.kubectl("get", kinds, "-A", "-o", "yaml")
    live = run(cluster, "can-drain")["nodes"]
    assert [each["verdict"] for each in live] == ["stuck", "drains"]
    assert run(cluster, "can-drain", "-f", "-", stdin=saved.stdout)["nodes"] == live


def test_a_tenant_who_may_not_list_all_pods(cluster, add, namespace, database):
    crowd(cluster, add, namespace)
    everywhere = ["nodes", "virtualmachines", "virtualmachineinstances", "virtualmachinepools",
                  "virtualmachineinstancereplicasets"]
    for kind, home, resources in [("Role", namespace, ["*"]), ("ClusterRole", None, everywhere)]:
        add(resource(f"{RBAC}/v1", kind, "tenant", home, rules=[{"apiGroups": ["*"], "resources": resources, "verbs": ["list"]}]))
        add(resource(f"{RBAC}/v1", f"{kind}Binding", "tenant", home, subjects=[{"kind": "User", "name": "tenant"}],
                     roleRef={"apiGroup": RBAC, "kind": kind, "name": "tenant"}))
    eventually(lambda: cluster.kubectl("get", "nodes,pods", "-n", namespace, "--as", "tenant").returncode == 0)

    report = run(cluster, "check", "-n", namespace, "--as", "tenant")
    assert verdicts(report) == []
    assert "no other pods take room on the nodes: this user may not list all pods" in report["assumptions"]
    for command, words in [(["can-drain"], "can-drain needs to list pods in the whole cluster"),
                           (["fit", "--free"], "--free needs the pods of all namespaces")]:
        done = cluster.vmfit(*command, "-n", namespace, "--as", "tenant")
        assert (done.returncode, done.stdout) == (2, "") and words in done.stderr


def test_the_webhook_only_warns_of_drains_and_nodes(cluster, api, namespace, nodes, install):
    cluster.create_namespace(namespace, {"vmfit.io/enforce": "true"})
    install().settle()

    def machine(guest="2Gi", binding="masquerade", **fields):
        item = vm(namespace, run_strategy="Always", guest=guest, devices={"interfaces": [{"name": "default", binding: {}}]})
        item["spec"]["template"]["spec"].update(fields)
        return item

    def warnings(**fields):
        return api.create(machine(**fields), dry_run=True).warnings

    assert warnings(evictionStrategy="LiveMigrate") == []
    [blocking] = warnings(evictionStrategy="LiveMigrate", binding="bridge")
    assert "vmfit error [blocks-drain, migration]" in blocking and "it bridges the pod network" in blocking
    [homeless] = warnings(nodeSelector={"disk": "ssd"})
    assert "vmfit error [unschedulable, start]" in homeless and "lack the label disk=ssd" in homeless
    assert "node-too-small" in api.refusal(machine("32Gi"))


def refused_at_start(cluster, machine):
    report = run(cluster, "check", "-f", "-", "--live", stdin=json.dumps(machine))
    return [shortage for each in report["findings"] if each["phase"] == "start" for shortage in each["shortages"]]


def test_a_scope_sees_the_default_priority_class(cluster, api, add, namespace, kubevirt):
    scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["usual"]}]}
    add(resource("v1", "ResourceQuota", "usual", namespace, spec={"hard": {"requests.memory": "1Gi"}, "scopeSelector": scope}))
    eventually(lambda: api.get("ResourceQuota", "usual", namespace)["status"].get("used"))
    machine = vm(namespace, run_strategy="Always")
    launcher = kubevirt.launcher_of(api.create(vmi(namespace), dry_run=True))
    assert not api.refusal(launcher) and refused_at_start(cluster, machine) == []

    add(resource("scheduling.k8s.io/v1", "PriorityClass", "usual", value=10, globalDefault=True))
    [shortage] = refused_at_start(cluster, machine)
    assert f"exceeded quota: usual, requested: requests.memory={shortage['requested']}," in eventually(
        lambda: api.refusal(launcher))


@pytest.mark.parametrize("size, fits", [(20 << 30, True), ((20 << 30) + 1, False)])
def test_a_quota_on_the_default_storage_class(cluster, api, add, namespace, kubevirt, size, fits):
    def in_namespace(name, size):
        return {**claim(size=str(size)), "metadata": {"name": name, "namespace": namespace}}

    key = "fast.storageclass.storage.k8s.io/requests.storage"
    add(resource("storage.k8s.io/v1", "StorageClass", "fast", provisioner="csi.example",
                 annotations={"storageclass.kubernetes.io/is-default-class": "true"}))
    cluster.set_quota(namespace, {key: "30Gi"})
    eventually(lambda: api.create(in_namespace("old", "10Gi"), dry_run=True)["spec"].get("storageClassName"))
    api.create(in_namespace("old", "10Gi"))
    eventually(lambda: api.get("ResourceQuota", "quota", namespace)["status"]["used"][key] == "10Gi")

    disk, machine = in_namespace("root", size), vm(namespace)
    machine["spec"]["dataVolumeTemplates"] = [{"metadata": {"name": "root"},
                                               "spec": {"source": {"blank": {}}, "pvc": disk["spec"]}}]
    assert [(each["resource"], each["missing"]) for each in refused_at_start(cluster, machine)] == [(key, 1)] * (not fits)
    assert (f"exceeded quota: quota, requested: {key}={size}," in (api.refusal(disk) or "")) == (not fits)
