"""This machine as a node: real launchers and a real /proc, under cgroups that are only files."""

import collections
import contextlib
import re
import subprocess
import time
from pathlib import Path

from cluster.harness.agent import FileHost

from .launchers import Launcher

REPORT_INTERVAL = 0.5  # seconds


class GuestHost(FileHost):
    confines_agents = True

    def __init__(self, cluster, statistics_period):
        super().__init__(cluster)
        self._statistics_period = statistics_period
        self._next_report, self._charges = 0, collections.deque(maxlen=20)

    def start_domain(self, instance, pod):
        launcher = Launcher(self._cluster, instance, self._statistics_period)
        self.launchers[pod["metadata"]["uid"]] = launcher
        launcher.boot()
        self.place(pod, launcher.pids())

    def guest_memory(self, pod):
        launcher = self.launcher(pod)
        if time.monotonic() < self._next_report:
            return None
        self._next_report = time.monotonic() + REPORT_INTERVAL
        # A file lags behind the kernel, and a peak that has passed would count as overhead.
        self._charges.append(sum(map(_anonymous_memory, launcher.pids())))
        self.charge(pod, min(self._charges))
        with contextlib.suppress(subprocess.CalledProcessError, KeyError, ValueError):  # the domain may have left
            return launcher.domain()["CurrentMemory"]["Value"] << 10
        return None


def _anonymous_memory(pid):
    with contextlib.suppress(OSError, IndexError):
        return int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) << 10
    return 0
