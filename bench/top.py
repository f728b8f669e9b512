#!/usr/bin/python3
"""How soon `vmfit top` answers for a cluster in which two agents cannot be reached.

The API server and the agents are real. The VMs are trees of files, and the pod network is a tunnel on loopback.
One of the two refuses connections, and the other takes them and never answers. Needs `scripts/setup test`.
"""

import argparse
import contextlib
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from cluster import harness  # type: ignore[import]  # noqa: E402
from cluster.harness import install, measured, pod_network  # type: ignore[import]  # noqa: E402
from cluster.harness.agent import metrics_token  # type: ignore[import]  # noqa: E402

BUDGET_SECONDS = 2


def timed(run: Callable[[], object], runs: int) -> list[float]:
    seconds = []
    for _ in range(runs):
        start = time.monotonic()
        run()
        seconds.append(time.monotonic() - start)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=100, help="the two included")
    parser.add_argument("--vms", type=int, default=10, help="on each node")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    working = [f"node-{n}" for n in range(options.agents - 2)]

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        network = stack.enter_context(pod_network.PodNetwork())
        cluster = stack.enter_context(harness.ControlPlane(folder, pod_network=network))
        cluster.api.define(*install.definitions())
        kubevirt = harness.StandInKubeVirt(cluster)
        cluster.create_namespace("tenant")
        cluster.create_namespace(install.NAMESPACE)
        manifests = [cluster.api.apply(item) for item in install.render(cluster, {"agent": {"enabled": True}})
                     if item["metadata"]["name"] in ("vmfit-agent", "vmfit-metrics")]
        fleet: Any = measured.MeasuredFleet(cluster, manifests, kubevirt.controller)

        def add_vms(node: str) -> None:
            for n in range(options.vms):
                fleet.add_vm("tenant", f"vm-{node}-{n}", node)

        for node in working:
            add_vms(node)
        for agent in [fleet.add_agent(node, sampling="60s") for node in working]:
            measured.wait_until_measured(agent, options.vms)
        pods = [pod["metadata"]["name"] for pod in cluster.api.list("Pod", install.NAMESPACE)]

        headers = f"Authorization: Bearer {cluster.api.token}\nX-Vmfit-Token: {metrics_token(cluster.api)}\n"

        def by_curl() -> None:
            for pod in pods:
                cluster.run("curl", "--fail", "--cacert", cluster.authority.cert, "--header", "@-",
                            f"{cluster.url}/api/v1/namespaces/{install.NAMESPACE}/pods/{pod}:8080/proxy/metrics",
                            stdin=headers).check_returncode()

        def by_top(*unreachable: str) -> None:
            survey = json.loads(cluster.run(harness.VMFIT, "top", "-A", "-o", "json").stdout)  # not validated: this is timed
            named = tuple(each["node"] for each in survey["unreachable"])
            known = survey["summary"]["vms"] - survey["summary"]["unknown"]
            if named != unreachable or known != len(working) * options.vms:
                problems = {each["problem"] for each in survey["unreachable"]}
                sys.exit(f"top has readings of {known} VMs, and named {len(named)} nodes: {problems}")

        baseline = timed(by_curl, 1)[0]
        healthy = statistics.median(timed(by_top, options.runs))
        for node, target in (("refusing", None), ("silent", pod_network.SILENT)):
            add_vms(node)
            fleet.add_agent_pod(node, target)
        troubled = timed(lambda: by_top("refusing", "silent"), options.runs)

    print(f"{len(working)} agents with {options.vms} VMs each")
    print(f"  curl of each in turn               {baseline:6.2f} s")
    print(f"  top                                {healthy:6.2f} s  {baseline / healthy:.0f} times as fast")
    print("With two more that cannot be reached, and are named")
    print(f"  top, median                        {statistics.median(troubled):6.2f} s")
    print(f"  top, worst                         {max(troubled):6.2f} s  budget {BUDGET_SECONDS}")
    sys.exit(max(troubled) >= BUDGET_SECONDS)


if __name__ == "__main__":
    main()
