#!/usr/bin/python3
"""The webhook, the controller and two agents under churn in a large cluster, while each is killed in turn.

They and the API server are real, with the chart's arguments and accounts. KubeVirt, the kubelet, the launchers and the
cgroups are stand-ins. Needs `scripts/setup test cluster`. Exits with 1 on a miss, and then keeps the logs.
"""

import argparse
import random
import shutil
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

from soaking import parts, summary, usage
from soaking.administrator import NAMESPACE, Administrator
from soaking.journal import Journal
from soaking.owner import Owner

# Importing `soaking` has put the tests on the path.
from cluster import harness  # type: ignore[import]
from cluster.harness import captured, install, objects, stage  # type: ignore[import]

VALUES = {"agent": {"enabled": True, "sampleSeconds": 5}, "webhook": {"drainSeconds": 1}, "rescue": {"enabled": True},
          "resize": {"enabled": True, "writeStatus": True, "shrink": True, "deferredSeconds": 15}}
LONGEST_OUTAGE = 25  # seconds; the Lease is stale after 15


def start_vmfit(cluster: Any, host: Any, journal: Journal) -> list[parts.Part]:
    vmfit = harness.Installation(cluster, VALUES)
    agents = [host.start_agent(vmfit.manifests, node) for node in stage.NODES]
    started = [parts.Part("webhook", [vmfit.start_replica(port=vmfit.port)], journal),
               parts.Part("controller", [vmfit.start_controller()], journal), parts.Part("agents", agents, journal)]
    for part in started:
        part.wait_until_ready()
    vmfit.wait_until_called()
    return started


def in_thread(journal: Journal, work: Callable[[], None]) -> threading.Thread:
    def guarded() -> None:
        try:
            work()
        except Exception:
            journal.miss("numbers", f"the churn could not go on:\n{traceback.format_exc()}")

    thread = threading.Thread(target=guarded, daemon=True)
    thread.start()
    return thread


def check_stand_ins(nodes: Any, journal: Journal) -> None:
    """They fail if a guest is ever larger than its cgroup."""
    try:
        nodes.check()
    except AssertionError as error:
        journal.miss("numbers", str(error))


def kill_and_sample(cluster: Any, nodes: Any, vmfit: list[parts.Part], journal: Journal, options: argparse.Namespace) -> None:
    by_name, chance = {part.name: part for part in vmfit}, random.Random(options.seed)
    kills, start, reported = parts.schedule(options.minutes, list(by_name)), time.monotonic(), time.monotonic()
    while kills or time.monotonic() < start + 60 * options.minutes:
        time.sleep(usage.SAMPLE_SECONDS)
        check_stand_ins(nodes, journal)
        for part in vmfit:
            part.wait_out_a_stall()
            part.sample()
        if time.monotonic() > reported + 60:
            reported = time.monotonic()
            journal.say(f"{journal.counts['audits']} audits, {len(journal.misses)} misses; " + ", ".join(
                f"{part.name} {part.lives[-1][-1]['MiB']:.1f} MiB" for part in vmfit if part.lives[-1]))
        if kills and time.monotonic() > start + kills[0][0]:
            name, killed = kills.pop(0)[1], time.monotonic()
            seconds = chance.uniform(1, min(LONGEST_OUTAGE, 1 + 3 * options.minutes))
            if name == parts.API_SERVER:
                parts.restart_api_server(cluster, nodes, vmfit, journal, seconds)
            else:
                by_name[name].kill(seconds)
            journal.count(f"kills of the {name}")
            journal.say(f"killed the {name} for {seconds:.0f} s; all were ready after {time.monotonic() - killed:.0f} s")


def soak(cluster: Any, options: argparse.Namespace) -> bool:
    journal = Journal(options.patience)
    journal.say(f"creating {options.vms} VMs; the program is {harness.VMFIT}, and the seed {options.seed}")
    cluster.api.define(*install.definitions())
    cluster.stop_controllers()
    kubevirt = harness.StandInKubeVirt(cluster)
    kubevirt.configure(["ReservedOverheadMemlock"], update_methods=["LiveMigrate"], vmRolloutStrategy="LiveUpdate",
                       **objects.GPUS_PERMITTED)
    cluster.create_namespace(NAMESPACE, {"vmfit.io/rescue": "true"})
    fleet = captured.CapturedFleet(cluster, kubevirt, options.vms)
    administrator = Administrator(cluster.api, kubevirt, fleet, journal, options.seed)

    with stage.WatchfulHost(cluster) as host, \
            harness.Nodes(cluster, kubevirt, host, stage.NODES, namespace=NAMESPACE, tick=1) as nodes:
        journal.say("starting vmfit")
        vmfit = start_vmfit(cluster, host, journal)
        journal.say(f"churning for {options.minutes:g} minutes")
        owners = [Owner(f"owner-{n}", nodes, host, administrator, journal, options.seed) for n in range(options.owners)]
        threads = [in_thread(journal, work) for work in [administrator.run, *(owner.run for owner in owners)]]
        kill_and_sample(cluster, nodes, vmfit, journal, options)

        journal.say("auditing the whole cluster")
        journal.ending.set()
        for thread in threads:
            thread.join()
        time.sleep(usage.SAMPLE_SECONDS)
        administrator.audit(vmfit[1].replicas[0].metric("vmfit_controller_instances"))
        check_stand_ins(nodes, journal)
        if not journal.counts["audits"]:
            journal.miss("numbers", "no VM was audited")
        for part in reversed(vmfit):
            part.terminate()
            if options.minutes >= 10 and not usage.within_the_longest(part.lives):
                journal.miss("usage", f"the {part.name} had no life long enough to be judged")
    return summary.summarize(journal, {part.name: part.lives for part in vmfit})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30, help="of churn")
    parser.add_argument("--vms", type=int, default=10_000, help="in the fleet that the controller follows")
    parser.add_argument("--owners", type=int, default=10, help="each of whom keeps changing one running VM")
    parser.add_argument("--patience", type=float, default=120, help="seconds without an outage in which a VM must come right")
    parser.add_argument("--seed", type=int, default=1, help="of the changes and the outages; timing still varies")
    options = parser.parse_args()

    folder, passed = tempfile.mkdtemp(prefix="vmfit-soak-"), False
    try:
        with harness.ControlPlane(folder) as cluster:
            passed = soak(cluster, options)
    finally:
        shutil.rmtree(folder if passed else f"{folder}/etcd", ignore_errors=True)
        if not passed:
            print(f"The logs are in {folder}", file=sys.stderr)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
