"""What the threads of a soak tell each other, and the verdict."""

import collections
import math
import threading
import time
from collections.abc import Callable
from typing import Any

from cluster.harness.api import FAILURES  # type: ignore[import]

# How long a part may still be missed after it is ready: a Lease to run out, a watch to be listed again.
AFTERMATH_SECONDS = 20


class Journal:
    def __init__(self, patience: float) -> None:
        self.patience = patience
        self.ending = threading.Event()
        self.counts: collections.Counter[str] = collections.Counter()
        self.longest: dict[str, float] = collections.defaultdict(float)
        self.misses: list[tuple[str, str]] = []
        self._outages: list[tuple[str, float, float]] = []
        self._start, self._lock = time.monotonic(), threading.Lock()

    def say(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        with self._lock:
            print(f"{minutes:2}:{seconds:02}  {text}", flush=True)

    def count(self, what: str) -> None:
        with self._lock:
            self.counts[what] += 1

    def lasted(self, what: str, seconds: float) -> None:
        with self._lock:
            self.longest[what] = max(self.longest[what], seconds)

    def miss(self, verdict: str, text: str) -> None:
        self.misses.append((verdict, text))
        self.say(f"MISSED {verdict}: {text}")

    def went_down(self, part: str) -> None:
        self._outages.append((part, time.monotonic(), math.inf))

    def came_back(self) -> None:
        part, start, _ = self._outages[-1]
        self._outages[-1] = (part, start, time.monotonic())

    def was_away(self, since: float, *parts: str) -> bool:
        """One of these parts, or else any."""
        return any(end + AFTERMATH_SECONDS > since for part, _, end in self._outages if part in parts or not parts)

    def is_overdue(self, since: float) -> bool:
        """Only the time in which all parts were up counts."""
        now = time.monotonic()
        down = sum(max(0, min(end, now) - max(start, since)) for _, start, end in self._outages)
        return now - since - down > self.patience

    def insist(self, request: Callable[[], Any]) -> Any:
        """Repeats it until the API server has taken it."""
        since = time.monotonic()
        while True:
            try:
                return request()
            except FAILURES:
                if self.is_overdue(since):
                    raise
                time.sleep(1)
