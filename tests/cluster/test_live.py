"""`explain` and `check` against a cluster."""

import json

from cluster.harness import eventually
from cluster.harness.objects import limit_range, policy, resource, resources_of, vm, vmi

RBAC = "rbac.authorization.k8s.io"


def run(cluster, *arguments, **options):
    done = cluster.vmfit(*arguments, "-o", "json", **options)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def names(cluster, *arguments):
    return [(item["namespace"], item["name"]) for item in run(cluster, "explain", *arguments)["items"]]


def test_names_namespaces_and_labels(cluster, api, namespace, kubevirt):
    other = cluster.create_namespace(f"{namespace}-other")
    for home, name in [(namespace, "a"), (namespace, "b"), (other, "c")]:
        machine = vm(home, name)
        machine["metadata"]["labels"] = {"test": namespace, "name": name}
        api.create(machine)
    kubevirt.start(vm(other, "running"))
    kubevirt.start(vmi(other, "bare"))

    assert names(cluster, "vm/b", "-n", namespace) == [(namespace, "b")]
    assert [name for _, name in names(cluster, "-n", other)] == ["c", "running", "bare"]
    assert sorted(names(cluster, "-A", "-l", f"test={namespace},name!=b")) == [(namespace, "a"), (other, "c")]
    missing = cluster.vmfit("explain", "vm/none", "-n", namespace)
    assert missing.returncode == 2 and "none was not found" in missing.stderr


def test_explain_shows_where_the_running_pod_differs(cluster, api, namespace, kubevirt):
    _, launcher = kubevirt.start(vm(namespace))
    kubevirt.configure(additionalGuestMemoryOverheadRatio="2")
    shown = cluster.vmfit("explain", "vm/db", "-n", namespace).stdout
    assert f"{launcher['metadata']['name']} differs" in shown
    actual = resources_of(launcher, "compute")["requests"]["memory"]
    assert f"compute has requests.memory {actual}, predicted 2726297624" in shown


def test_files_are_checked_in_the_clusters_context(cluster, api, namespace, kubevirt):
    api.create(resource("v1", "ResourceQuota", "budget", namespace, spec={"hard": {"requests.memory": "4Gi"}}))
    eventually(lambda: api.get("ResourceQuota", "budget", namespace).get("status", {}).get("used"))
    kubevirt.start(vm(namespace, "running"))
    files = json.dumps(vm(namespace, "running", "Always")) + json.dumps(vm(namespace, "new", "Always"))

    assert run(cluster, "check", "-f", "-", stdin=files)["findings"] == []
    findings = run(cluster, "check", "-f", "-", "--live", stdin=files)["findings"]
    assert [(each["object"]["name"], each["rule"]) for each in findings if each["phase"] == "start"] == [
        ("new", "quota-exceeded")]


def test_check_knows_whether_the_webhook_is_installed(cluster, api, namespace, chart, temporary):
    temporary(policy("backup", memory={"perVM": "1Gi"}))
    api.create(limit_range(namespace, min={"memory": "50M"}))
    api.create(vm(namespace))

    def outcome():
        [item] = run(cluster, "explain", "-n", namespace)["items"]
        return item["overheadBytes"] >> 20, [each["rule"] for each in run(cluster, "check", "-n", namespace)["findings"]]

    assert outcome() == (276, ["limitrange-min"])
    chart()
    assert outcome() == (1300, [])


def test_context_that_a_tenant_may_not_read_is_an_assumption(cluster, api, namespace, kubevirt):
    api.create(vm(namespace))
    api.create(resource(f"{RBAC}/v1", "Role", "vms", namespace,
                        rules=[{"apiGroups": ["kubevirt.io"], "resources": ["virtualmachines"], "verbs": ["list"]}]))
    api.create(resource(f"{RBAC}/v1", "RoleBinding", "vms", namespace, subjects=[{"kind": "User", "name": "tenant"}],
                        roleRef={"apiGroup": RBAC, "kind": "Role", "name": "vms"}))

    [item] = eventually(lambda: run(cluster, "explain", "-n", namespace, "--as", "tenant"))["items"]
    assert item["overheadBytes"] == 276 << 20
    assert any("resourcequotas" in each and "may not read" in each for each in item["assumptions"])
    stranger = cluster.vmfit("explain", "-n", namespace, "--as", "stranger")
    assert stranger.returncode == 2 and "forbidden" in stranger.stderr
