"""Programs, ports and waiting."""

import functools
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
# Kubernetes 1.33 lowers no memory limit, and drops a pod's `observedGeneration` and its `spec.resources`.
ON_1_33 = os.environ.get("VMFIT_KUBERNETES", "").startswith("1.33")
VMFIT = Path(os.environ.get("VMFIT", ROOT / "build/vmfit")).resolve()

_ports_given = set()


@functools.cache
def _tools():
    return Path(subprocess.check_output([ROOT / "scripts/cluster-tools"], text=True).strip())


def tool(name):
    """etcd, kube-apiserver, kube-controller-manager, kubectl or helm."""
    return _tools() / name


def clean_environment(**more):
    """Nothing that could lead a program to the developer's own cluster, or to a proxy."""
    kept = {name: value for name, value in os.environ.items()
            if not name.startswith(("KUBE", "HELM_", "ETCD_")) and not name.lower().endswith("_proxy")}
    return {**kept, "KUBECONFIG": os.devnull, **more}


def free_port():
    """Below the range that outgoing connections draw from, so that it stays free across a restart."""
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def eventually(check, timeout=30, ignoring=(), longest_pause=0.2):
    """Calls `check` until it returns something true, and returns that. Its assertions may fail meanwhile."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while True:
        try:
            result = check()
            if result:
                return result
            assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        except (AssertionError, *ignoring):
            if time.monotonic() >= deadline:
                raise
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)


class Process:
    """A program in the background, with its output in a file. It dies with the test run."""

    def __init__(self, command, log, env=None):
        self.command = [str(word) for word in command]
        self.log = Path(log)
        self._env = clean_environment(**(env or {}))
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *self.command], env=self._env,
                                           stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.pid = self._child.pid

    def running(self):
        return self._child.poll() is None

    def wait_until(self, check, timeout=90):
        """Like `eventually`, but ends at once, and shows the log, if the program does."""
        try:
            eventually(lambda: not self.running() or check(), timeout, ignoring=[OSError])
            assert self.running(), "it has exited"
        except (AssertionError, OSError) as error:
            raise RuntimeError(f"{self.command[0]}: {error}\n{self.log.read_text()[-4000:]}") from error

    def signal(self, number):
        self._child.send_signal(number)

    def wait(self, timeout=30):
        return self._child.wait(timeout)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()
