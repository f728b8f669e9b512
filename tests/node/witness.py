"""Runs in `compute`: the stand-in launcher, which here writes down what the kernel allows before each change of the domain."""

import json
import os
import runpy
from pathlib import Path

from stand_in_launcher.in_libvirt import InLibvirt

# A privileged container sees the node's whole tree.
COMPUTE = Path("/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().strip().removeprefix("0::"))


def witnessed(change):
    def method(self, **arguments):
        seen = {f"{name}/{file}": int((cgroup / file).read_text())
                for name, cgroup in [("compute", COMPUTE), ("pod", COMPUTE.parent)] for file in ("memory.max", "cpu.weight")}
        with open(Path(os.environ["XDG_RUNTIME_DIR"], "witnessed"), "a") as log:
            print(json.dumps([change.__name__, seen]), file=log)
        change(self, **arguments)
    return method


InLibvirt.set_memory, InLibvirt.set_vcpus = witnessed(InLibvirt.set_memory), witnessed(InLibvirt.set_vcpus)
runpy.run_module("stand_in_launcher", run_name="__main__")
