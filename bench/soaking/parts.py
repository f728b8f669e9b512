"""vmfit's processes and the API server: when each is killed, and how it comes back."""

import itertools
import signal
import subprocess
import time
from typing import Any

from . import usage
from .journal import Journal

API_SERVER = "API server"
START_SECONDS = 600


class Part:
    """The replicas of one component, which live and die together."""

    def __init__(self, name: str, replicas: list[Any], journal: Journal) -> None:
        self.name, self.replicas, self._journal = name, replicas, journal
        self.lives: list[usage.Life] = [[]]

    def sample(self) -> None:
        try:
            self.lives[-1].append(usage.sample(replica.process.pid for replica in self.replicas))
        except (OSError, KeyError):
            log = "".join(each.process.log.read_text()[-1000:] for each in self.replicas if not each.process.running())
            self._journal.miss("lives", f"a process of the {self.name} has ended by itself:\n{log}")
            self.kill(0)

    def wait_out_a_stall(self) -> None:
        """A starved API server lets watches and the Lease run out. That is an outage too, and is counted."""
        if all(self._serves(replica) or not replica.process.running() for replica in self.replicas):
            return
        self._journal.went_down(API_SERVER)
        self._journal.count(f"stalls of the {self.name}, with nothing killed")
        self._journal.say(f"waiting for the {self.name}, though nothing was killed")
        self.wait_until_ready()
        self._journal.came_back()

    def kill(self, seconds: float) -> None:
        self._journal.went_down(self.name)
        for replica in self.replicas:
            replica.process.kill()
        time.sleep(seconds)
        for replica in self.replicas:
            replica.process.start()
            self._wait_for(replica)
        self._journal.came_back()
        self.lives.append([])

    def wait_until_ready(self) -> None:
        for replica in self.replicas:
            replica.process.signal(signal.SIGCONT)
            self._wait_for(replica)

    def terminate(self) -> None:
        for replica in self.replicas:
            replica.process.signal(signal.SIGTERM)
            try:
                status = replica.process.wait(60)
            except subprocess.TimeoutExpired:
                status = "none"
            if status != 0:
                self._journal.miss("lives", f"the {self.name}'s exit status after SIGTERM is {status}")

    def _serves(self, replica: Any) -> bool:
        try:
            return bool(replica.ready() and (self.name != "controller" or replica.metric("vmfit_controller_leader")))
        except OSError:
            return False

    def _wait_for(self, replica: Any) -> None:
        replica.process.wait_until(lambda: self._serves(replica), START_SECONDS)


def restart_api_server(cluster: Any, nodes: Any, parts: list[Part], journal: Journal, seconds: float) -> None:
    """Agents come back one at a time. Before etcd 3.4.31 each of their lists is a scan of the whole fleet, and on a
    busy machine four of those at once outlast a request's time limit."""
    journal.went_down(API_SERVER)
    for replica in (replica for part in parts for replica in part.replicas[1:]):
        replica.process.signal(signal.SIGSTOP)
    with nodes.paused():
        cluster.restart_api_server(meanwhile=lambda: time.sleep(seconds))
    for part in parts:
        part.wait_until_ready()
    journal.came_back()


def schedule(minutes: float, names: list[str]) -> list[tuple[float, str]]:
    """Seconds, and who is killed then. In the middle only the API server is, which leaves each part one long life."""
    def spread(start: float, end: float, victims: list[str]) -> list[tuple[float, str]]:
        step = (end - start) / len(victims)
        return [(60 * minutes * (start + step * (index + 0.5)), name) for index, name in enumerate(victims)]

    rounds = max(1, round(minutes / 10))
    if minutes < 5:
        return spread(0.1, 0.9, [*names, API_SERVER])
    return list(itertools.chain(spread(0.03, 0.27, names * rounds), spread(0.27, 0.87, [API_SERVER] * (rounds + 1)),
                                spread(0.87, 0.95, names)))
