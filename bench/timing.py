"""Timing of whole commands, for the benchmarks beside it."""
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 5


@dataclass
class Cost:
    seconds: float
    peak_mib: float


def run(command: list[str]) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{' '.join(command)} exited with {process.returncode}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def measure(commands: dict[str, list[str]]) -> dict[str, Cost]:
    """The commands take turns, so that a busy spell slows them all. Median time, highest peak."""
    rounds = [{name: run(command) for name, command in commands.items()} for _ in range(ROUNDS)]
    return {name: Cost(statistics.median(costs[name].seconds for costs in rounds),
                       max(costs[name].peak_mib for costs in rounds)) for name in commands}


def write(path: Path, parts: Iterable[str]) -> str:
    with path.open("w") as file:
        file.writelines(parts)
    return str(path)
