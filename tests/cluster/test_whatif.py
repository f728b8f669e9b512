"""`fit` and `diff` against a cluster, where the API server's own quota has the last word."""

import json

import pytest

from cluster.harness import eventually
from cluster.harness.objects import container, pod, resource, vm, vmi


def run(cluster, *arguments, **options):
    done = cluster.vmfit(*arguments, "-o", "json", **options)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def used(api, namespace):
    return api.get("ResourceQuota", "budget", namespace).get("status", {}).get("used", {}).get("requests.memory")


@pytest.fixture
def budget(api, namespace, kubevirt):
    """Of 5Gi, with a VM of 2Gi running under it."""
    api.create(resource("v1", "ResourceQuota", "budget", namespace, spec={"hard": {"requests.memory": "5Gi"}}))
    eventually(lambda: used(api, namespace))
    kubevirt.start(vm(namespace, run_strategy="Always"))
    eventually(lambda: used(api, namespace) != "0")


def test_the_quota_admits_the_largest_guest_and_has_no_step_left(cluster, api, namespace, kubevirt, budget):
    [item] = run(cluster, "fit", "--vcpus", "2", "-n", namespace)["items"]
    guest = item["largest"]["edits"]["domain.memory.guest"]
    kubevirt.start(vmi(namespace, "largest", guest=guest))
    assert "exceeded quota" in api.refusal(pod(namespace, [container("step", {"memory": "2Mi"})]))


def test_a_setting_that_would_end_migration(cluster, api, namespace, budget):
    [config] = api.list("KubeVirt")
    del config["status"]
    assert run(cluster, "diff", "-n", namespace, "--to", "-", stdin=json.dumps(config))["items"] == []
    config["spec"]["configuration"]["additionalGuestMemoryOverheadRatio"] = "2"
    [item] = run(cluster, "diff", "-n", namespace, "--to", "-", stdin=json.dumps(config))["items"]
    assert (item["name"], item["loses"], item["terms"][0]["name"]) == ("db", "migration", "overhead-ratio")


def test_free_room_counts_every_pod_on_the_node(cluster, api, namespace, kubevirt, temporary):
    node = temporary(resource("v1", "Node", namespace, status={"allocatable": {"memory": "10Gi", "pods": "110"}}))
    api.patch(node, {"spec": {"taints": None}})  # a new node is tainted as not ready

    def count(*flags):
        [item] = run(cluster, "fit", "--guest", "1Gi", "-n", namespace, "--node", namespace, *flags)["items"]
        return item["count"]["replicas"]

    assert count() == 7
    other = cluster.create_namespace(f"{namespace}-other")
    api.create(pod(other, [container("main", {"memory": "6Gi"})], nodeName=namespace))
    assert count() == count("--free") == 3
