#!/usr/bin/python3
"""The same VM grows in place and by KubeVirt's own migration, in turn.

The cluster is that of `scripts/test stack`, and needs what that needs. Its two nodes are emulated.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from cluster.harness import objects  # type: ignore[import]  # noqa: E402
from stack import machines, stack  # type: ignore[import]  # noqa: E402

MIB = 1 << 20
STEP = 256 * MIB


def requested(machine: Any) -> int:
    """By all of its pods that have not ended, as the scheduler and a quota count them."""
    return sum(int(objects.amount(container["resources"]["requests"]["memory"]))
               for pod in machine.pods() if pod["status"]["phase"] in ("Pending", "Running")
               for container in pod["spec"]["containers"])


def grow(machine: Any) -> dict[str, float]:
    """From the edit until virt-handler reports that the guest has the memory, and KubeVirt has recorded the size."""
    wanted, most, start = machine.size()[0] + STEP, 0, time.monotonic()
    machine.edit(guest=f"{wanted // MIB}Mi")
    while True:
        most = max(most, requested(machine))
        memory = machine.instance()["status"]["memory"]
        if objects.amount(memory["guestCurrent"]) == objects.amount(memory["guestRequested"]) == wanted:
            break
        if time.monotonic() > start + stack.PATIENCE:
            sys.exit(f"the resize has not ended: {machine.progress()}")
        time.sleep(0.1)
    seconds = time.monotonic() - start
    machine.check_sizes(wanted)
    return {"seconds": seconds, "most": most / int(machine.compute()["requests.memory"])}


def measure(cluster: Any, rounds: int) -> dict[str, list[dict[str, float]]]:
    cluster.install()
    namespace = cluster.create_namespace()
    machine = machines.Machine(cluster, machines.linux_vm(namespace)).wait_until_booted()
    results: dict[str, list[dict[str, float]]] = {"in place": [], "by migration": []}
    for _ in range(rounds):
        results["in place"].append(grow(machine))
        with cluster.resizes_left_to_kubevirt(namespace), machine.moving():
            results["by migration"].append(grow(machine))
    machine.stop()
    return results


def report(results: dict[str, list[dict[str, float]]]) -> None:
    medians = {}
    for way, rounds in results.items():
        seconds = [each["seconds"] for each in rounds]
        medians[way] = statistics.median(seconds)
        print(f"{way:14}{medians[way]:7.1f} s ({min(seconds):.1f} to {max(seconds):.1f}); on the way, at most "
              f"{max(each['most'] for each in rounds):.2f} times the final request")
    print(f"Ratio of the times: {medians['in place'] / medians['by migration']:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 4))
    options = parser.parse_args()
    programs = os.environ.get("VMFIT_KUBEVIRT_BIN") or sys.exit("VMFIT_KUBEVIRT_BIN names no folder with KubeVirt's programs")
    with tempfile.TemporaryDirectory() as folder, stack.Stack(folder, programs) as cluster:
        results = measure(cluster, options.rounds)
    print(f"An idle guest grows by {STEP // MIB}Mi, on emulated nodes with KubeVirt "
          f"{cluster.kubevirt.version}. Medians of {options.rounds}")
    report(results)


if __name__ == "__main__":
    main()
