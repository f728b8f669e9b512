"""What grows with a cluster. bench/large_cluster.py has the full sizes, and the timings."""

import re
import time

import pytest

from cluster.harness import eventually, large
from cluster.harness.agent import FileHost
from cluster.harness.install import NAMESPACE, Replica
from cluster.harness.network import FaultyNetwork
from cluster.harness.objects import vm


def test_nodes_are_listed_in_less_memory_than_their_text_takes(api, chart):
    vmfit = chart()
    without = large.peak_mebibytes(vmfit.start_replica().wait_until_ready().process)
    try:
        for number in range(200):
            api.create(large.node(number))
        replica = vmfit.start_replica().wait_until_ready()
        assert replica.metric("vmfit_cache_objects", kind="Node") >= 200
        assert large.peak_mebibytes(replica.process) - without < 6
    finally:
        api.request("DELETE", api.path("Node"), labelSelector="example.com/serial")


def test_of_many_limit_ranges_only_the_tightest_are_worked_on(cluster, api, namespace, install):
    cluster.create_namespace(namespace, {"vmfit.io/enforce": "true"})
    for number in range(30):
        api.create(large.strict_range(namespace, number))
    install().settle()

    refusal = api.refusal(vm(namespace))
    named = re.findall(r"LimitRange (\S+) refuses the launcher pod: maximum memory", refusal)
    assert set(named) == {"range-0", "range-1", "range-2"}


@pytest.mark.parametrize("slow", ["to begin", "to arrive"])
def test_a_page_that_takes_longer_than_a_request_may_is_read(cluster, chart, slow):
    def hesitate(path):
        if "/namespaces?limit" in path:
            time.sleep(1.5)
        return path

    vmfit = chart()
    with FaultyNetwork(cluster, vmfit.token) as network:
        if slow == "to begin":
            network.divert = hesitate
        else:
            network.pauses = lambda path: [0.3] * 5 if "/namespaces?limit" in path else []
        replica = vmfit.start_replica(f"--kubeconfig={network.kubeconfig}", "--request-timeout=1s")
        eventually(lambda: replica.metric("vmfit_cache_synced", kind="Namespace"), timeout=15, ignoring=[OSError])
        assert replica.metric("vmfit_cache_objects", kind="Namespace") == len(cluster.api.list("Namespace"))


def test_the_agent_lists_from_the_cache_of_the_api_server(cluster, api, chart):
    vmfit = chart({"agent": {"enabled": True}, "resize": {"enabled": True, "writeStatus": True}})

    with FaultyNetwork(cluster, api.service_account_token(NAMESPACE, "vmfit-agent")) as network, FileHost(cluster) as host:
        agent = Replica(cluster, [*vmfit.arguments_of(vmfit.manifest("DaemonSet", "vmfit-agent")), "--node=node-a",
                                  f"--cgroup-mount={host.folder}/cgroup", f"--kubeconfig={network.kubeconfig}"])
        agent.wait_until_ready().process.kill()
        asked = [path for path in network.paths if "limit=" in path]
    assert {"pods", "virtualmachineinstances", "instancerecords"} <= {re.search(r"(\w+)\?", path)[1] for path in asked}
    assert [path for path in asked if "resourceVersion=0" not in path] == []
