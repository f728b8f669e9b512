#!/usr/bin/python3
"""The webhook in a cluster of many nodes, and in a namespace of many LimitRanges.

The API server and the webhook are real, with the chart's arguments and account. Needs `scripts/setup test cluster`.
"""

import argparse
import json
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from agent import cpu_seconds, report  # noqa: E402
from cluster import harness  # type: ignore[import]  # noqa: E402
from cluster.harness import install, large, objects  # type: ignore[import]  # noqa: E402

RELISTS = 3
ROUNDS = 9


def set_right_to_nodes(cluster: Any, vmfit: Any, allowed: bool) -> None:
    role = vmfit.manifest("ClusterRole", "vmfit-webhook")
    without = [{**rule, "resources": [each for each in rule["resources"] if each != "nodes"] or ["nothing"]}
               for rule in role["rules"]]
    cluster.api.apply(role if allowed else {**role, "rules": without})
    replica = vmfit.replicas[-1]
    replica.process.wait_until(lambda: replica.metric("vmfit_cache_synced", kind="Node") == allowed, timeout=600)


def nodes(cluster: Any, vmfit: Any, count: int) -> bool:
    """Each relist follows a spell in which the watch was forbidden, so the old nodes are held until the new are in."""
    def store(number: int) -> int:
        return len(json.dumps(cluster.api.create(large.node(number)), separators=(",", ":")))

    with ThreadPoolExecutor(2) as pool:
        stored = sum(pool.map(store, range(count)))
    replica = vmfit.start_replica("--watch-period=2s")
    replica.process.wait_until(lambda: replica.metric("vmfit_cache_synced", kind="Node"), timeout=600)
    first, cpu = large.peak_mebibytes(replica.process), cpu_seconds(replica.process.pid)
    for _ in range(RELISTS):
        set_right_to_nodes(cluster, vmfit, False)
        set_right_to_nodes(cluster, vmfit, True)
    lists, known = (replica.metric(f"vmfit_cache_{name}", kind="Node") for name in ("lists_total", "objects"))
    if lists <= RELISTS or known != count:
        sys.exit("the webhook did not list every node each time")
    print(f"{count} nodes, listed and then relisted {RELISTS} times")
    return all([report("the nodes, as JSON", stored / (1 << 20), "MiB"),
                report("peak resident memory after the first list", first, "MiB"),
                report("  after the relists", large.peak_mebibytes(replica.process), "MiB", 64),
                report("processor time a relist", (cpu_seconds(replica.process.pid) - cpu) / RELISTS, "s")])


def limit_ranges(cluster: Any, vmfit: Any, count: int) -> bool:
    """The two namespaces take turns, so that a busy spell slows both."""
    api = cluster.api
    sizes = {cluster.create_namespace(f"ranges-{size}"): size for size in (count // 10, count)}
    for namespace, size in sizes.items():
        for number in range(size):
            api.create(large.strict_range(namespace, number))
    replica = vmfit.start().replicas[-1]
    vmfit.settle()

    def cost(item: Any) -> float:
        judged, before = replica.metric("vmfit_webhook_request_duration_seconds_count"), cpu_seconds(replica.process.pid)
        api.refusal(item)
        spent = cpu_seconds(replica.process.pid) - before
        if replica.metric("vmfit_webhook_request_duration_seconds_count") == judged:
            sys.exit("the webhook did not answer in time")
        return spent * 1000

    print(f"{count // 10} and {count} LimitRanges in a namespace: the webhook's processor time for one admission")
    within = []
    for name, make in [("a VM that breaks them all", objects.vm),
                       ("an attachment pod that is fitted to them all", objects.attachment_pod)]:
        rounds = [[cost(make(namespace)) for namespace in sizes] for _ in range(ROUNDS)]
        few, many = (statistics.median(costs[index] for costs in rounds) for index in (0, 1))
        within += [report(name, few, "ms"), report("  with ten times as many", many, "ms"),
                   report("  ratio", many / few, "x", 13)]
    replica.process.kill()
    return all(within)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit-ranges", type=int, default=1000, help="0 leaves that part out")
    parser.add_argument("--nodes", type=int, default=5000, help="0 leaves that part out")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, harness.ControlPlane(folder) as cluster:
        cluster.stop_controllers()  # the garbage collector would only slow the filling down
        cluster.api.define(*install.definitions())
        harness.StandInKubeVirt(cluster)
        vmfit = install.Installation(cluster, {"webhook": {"timeoutSeconds": 30}})
        within = [not options.limit_ranges or limit_ranges(cluster, vmfit, options.limit_ranges),
                  not options.nodes or nodes(cluster, vmfit, options.nodes)]
    sys.exit(not all(within))


if __name__ == "__main__":
    main()
