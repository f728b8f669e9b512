"""What a process holds over its lives, and the rule for calling that flat."""

import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

SAMPLE_SECONDS = 2
# Shorter lives are still warming up, and are not judged.
SAMPLES_WITHIN_A_LIFE, SAMPLES_ACROSS_LIVES = 90, 20
# A figure may rise by a tenth, or by this much if that is more.
SLACK = {"MiB": 2, "threads": 2, "descriptors": 8}

Sample = dict[str, float]
Life = list[Sample]


def sample(pids: Iterable[int]) -> Sample:
    """Of these processes together."""
    total = dict.fromkeys(SLACK, 0.0)
    for pid in pids:
        status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
        total["MiB"] += int(status["VmRSS"]) / 1024
        total["threads"] += int(status["Threads"])
        total["descriptors"] += len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return total


@dataclass
class Trend:
    earlier: Life
    later: Life

    def medians(self, unit: str) -> tuple[float, float]:
        return statistics.median(each[unit] for each in self.earlier), statistics.median(each[unit] for each in self.later)

    def risen(self) -> list[str]:
        medians = {unit: self.medians(unit) for unit in SLACK}
        return [unit for unit, (before, after) in medians.items() if after - before > max(before / 10, SLACK[unit])]


def within_the_longest(lives: list[Life]) -> Trend | None:
    """Its second quarter, and its last."""
    life = max(lives, key=len)
    quarter = len(life) // 4
    return Trend(life[quarter:2 * quarter], life[-quarter:]) if len(life) >= SAMPLES_WITHIN_A_LIFE else None


def across(lives: list[Life]) -> Trend | None:
    """The first life that is long enough and the last, at the same age. What a kill does not undo shows here."""
    long_enough = [life for life in lives if len(life) >= SAMPLES_ACROSS_LIVES]
    if len(long_enough) < 2:
        return None
    first, last = long_enough[0], long_enough[-1]
    age = min(len(first), len(last))
    return Trend(first[age // 2:age], last[age // 2:age])
