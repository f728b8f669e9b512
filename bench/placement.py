#!/usr/bin/python3
"""Time placement, `can-drain` and `fit`, each against another command in the same run, and try the packing of nodes.

Exits with 1 if a target is missed. The part `scheduler` needs `scripts/setup test cluster`.
"""
import argparse
import collections
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import fleet
import running_cluster
from timing import Cost, measure, write

VMS_PER_NODE = 20
PODS_PER_NODE = 5
NODES_TO_BUY = ["memory=128Gi,cpu=64", "memory=512Gi,cpu=128", "memory=512Gi,cpu=16"]  # the last is short of both
DRAINS = {"can-drain": ["can-drain"], "can-drain --lose 1": ["can-drain", "--lose", "1"]}

Target = tuple[str, str, bool]  # the figure, its target, and whether that is met


def at_most(times: float, limit: int, what: str) -> Target:
    return f"{what}: {times:.1f} times as long", f"at most {limit}", times <= limit


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder

    def scaled(self, count: int) -> int:
        return max(running_cluster.REPLICAS, round(count * float(self.options.scale)))

    def file(self, name: str, parts: Iterable[str]) -> str:
        path = self.folder / f"{name}.yaml"
        return str(path) if path.exists() else write(path, parts)

    def cluster_file(self, nodes: int) -> str:
        return self.file(f"cluster-{nodes}", running_cluster.as_stream(running_cluster.cluster(nodes, nodes * VMS_PER_NODE)))

    def main_file(self) -> str:
        return str(self.options.file or self.cluster_file(self.scaled(1000)))

    def time(self, commands: dict[str, list[str]]) -> dict[str, Cost]:
        """The status 1 is an answer here, such as "stuck", and no failure."""
        costs = measure({name: ["sh", "-c", '"$@"; [ $? -le 1 ]', "sh", self.options.vmfit, *arguments]
                         for name, arguments in commands.items()})
        for name, cost in costs.items():
            print(f"{name:<44}{cost.seconds * 1000:>10.1f} ms{cost.peak_mib:>7.0f} MiB", flush=True)
        return costs

    def answer(self, *arguments: str) -> Any:
        done = subprocess.run([self.options.vmfit, *arguments, "-o", "json"], capture_output=True, text=True)
        if done.returncode not in (0, 1):
            sys.exit(f"vmfit {' '.join(arguments)}: {done.stderr}")
        return json.loads(done.stdout)

    def cluster(self) -> Iterator[Target]:
        commands = {"explain": ["explain"], "check": ["check"], **DRAINS}
        costs = self.time({name: [*arguments, "-f", self.main_file()] for name, arguments in commands.items()})
        for name, limit in {"check": 3, **dict.fromkeys(DRAINS, 10)}.items():
            yield at_most(costs[name].seconds / costs["explain"].seconds, limit, f"{name} against explain")
            yield f"{name}: {costs[name].peak_mib:.0f} MiB", "under 300", costs[name].peak_mib < 300

    def growth(self) -> Iterator[Target]:
        commands, few = {"check": ["check"], **DRAINS}, self.scaled(500)
        costs = self.time({f"{name}, {nodes:,} nodes": [*arguments, "-f", self.cluster_file(nodes)]
                           for name, arguments in commands.items() for nodes in (few, 10 * few)})
        for name in commands:
            yield at_most(costs[f"{name}, {10 * few:,} nodes"].seconds / costs[f"{name}, {few:,} nodes"].seconds, 25,
                          f"{name} of ten times the cluster")

    def fit(self) -> Iterator[Target]:
        """Without nodes `fit` has no bound to search for, so it is also timed with them."""
        vms = self.scaled(10_000)
        files = {f"{vms:,} VMs": self.file(f"fleet-{vms}", fleet.as_stream(vms)),
                 f"{vms:,} VMs on nodes": self.cluster_file(self.scaled(10_000 // VMS_PER_NODE))}
        costs = self.time({f"{command}, {name}": [command, "-f", path]
                           for name, path in files.items() for command in ("check", "fit")})
        for name in files:
            yield at_most(costs[f"fit, {name}"].seconds / costs[f"check, {name}"].seconds, 25, f"fit against check, {name}")

    def verdicts(self) -> Iterator[Target]:
        for name, arguments in DRAINS.items():
            tally = collections.Counter(node["verdict"] for node in self.answer(*arguments, "-f", self.main_file())["nodes"])
            listed = ", ".join(f"{count} {verdict}" for verdict, count in sorted(tally.items()))
            yield f"{name}: {listed}", "none undecided", bool(tally) and not tally["undecided"]

    def packing(self) -> Iterator[Target]:
        for vms in map(self.scaled, (100, 300, 1000, 3000, 10_000)):
            path = self.file(f"fleet-{vms}", fleet.as_stream(vms))
            for size in NODES_TO_BUY:
                answer = self.answer("fit", "--only", "nodes", "--node", size, "-f", path)
                needed, bound = answer["nodesNeeded"], answer["lowerBound"]
                most = bound + max(1, math.floor(0.02 * bound))
                yield f"{vms:,} VMs need {needed} nodes of {size}", f"{bound} to {most}", bound <= needed <= most

    def scheduler(self) -> Iterator[Target]:
        """vmfit's time includes starting and reading its input. The scheduler's includes neither."""
        import binding_rate  # only this part needs the tests' packages

        nodes = [running_cluster.node(host) for host in range(self.scaled(1000))]
        pods = binding_rate.pending_pods(PODS_PER_NODE * len(nodes))
        path = self.file("pending", running_cluster.as_stream([binding_rate.RUNTIME_CLASS, *nodes, *pods]))
        name = f"check, {len(pods):,} pods on {len(nodes):,} nodes"
        judged = len(pods) / self.time({name: ["check", "-f", path]})[name].seconds
        bound = binding_rate.pods_per_second(nodes, pods)
        yield (f"vmfit judges {judged:,.0f} pods a second, kube-scheduler binds {bound:,.0f}: {judged / bound:.0f} times as fast",
               "at least 100", judged >= 100 * bound)


# Those that measure memory come first, because a child's peak starts from that of this process.
PARTS = {"cluster": Bench.cluster, "growth": Bench.growth, "fit": Bench.fit, "verdicts": Bench.verdicts,
         "packing": Bench.packing, "scheduler": Bench.scheduler}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vmfit", default=os.environ.get("VMFIT", str(Path(__file__).resolve().parent.parent / "build/vmfit")))
    parser.add_argument("--file", help="for the parts cluster and verdicts, in place of 1,000 generated nodes with 20,000 VMs")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count; the targets are meant for 1")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        targets = [target for name, part in PARTS.items() if name in options.only for target in part(bench)]
    print()
    for figure, target, met in targets:
        print(f"{'ok' if met else 'MISSED':<8}{figure} (target: {target})")
    return 0 if all(met for _, _, met in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
