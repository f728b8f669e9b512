"""A small Linux guest, and its console."""

import hashlib
import shutil
import socket
import subprocess
from pathlib import Path

from node.machine import CACHE

HERE = Path(__file__).parent
# Plugged memory holds nothing that cannot be moved, so the guest can always give it back.
ARGUMENTS = "console=ttyS0 loglevel=1 memhp_default_state=online_movable"


def build():
    """The folder with `vmlinuz` and `initrd`, which is made once for each state of its recipe."""
    recipe = hashlib.sha256((HERE / "build").read_bytes() + (HERE / "init").read_bytes())
    built = CACHE / f"guest-{recipe.hexdigest()[:12]}"
    if not built.exists():
        partial = built.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        subprocess.run([HERE / "build", partial], check=True)
        partial.rename(built)
    return built


class Linux:
    """What the guest itself says, through the socket of its serial port."""

    def __init__(self, console):
        self._console = str(console)

    def run(self, command):
        with socket.socket(socket.AF_UNIX) as port:
            port.settimeout(300)
            port.connect(self._console)
            port.sendall(command.encode() + b"\n")
            answer = []
            for line in port.makefile():
                if line.strip() == "=":
                    return "".join(answer)
                answer.append(line)
        raise ConnectionError(f"the guest has gone: {answer}")

    def memory(self):
        """MemTotal, in bytes. The kernel keeps a part of the boot memory out of it."""
        return int(self.run("grep MemTotal /proc/meminfo").split()[1]) << 10

    def cpus(self):
        return int(self.run("grep -c ^processor /proc/cpuinfo"))

    def occupy(self, size):
        """Takes this many bytes of RAM, without the time that writing to them would take."""
        assert self.run(f"fallocate -l {size} /held/empty && echo taken") == "taken\n"

    def hold(self, mebibytes):
        """Starts a process that fills a buffer of this size, and waits for a reader that never reads."""
        assert self.run(f"(dd if=/dev/zero bs={mebibytes}M count=1 | sleep 9999) 2>/dev/null &") == ""

    def release(self):
        """Ends all of those."""
        self.run("killall dd")

    def oom_kills(self):
        return int(self.run("grep oom_kill /proc/vmstat").split()[1])

    def fill(self, mebibytes):
        """Takes RAM, and writes data to all of it."""
        assert self.run(f"head -c 1048576 /dev/urandom >/seed; yes /seed | head -n {mebibytes} | xargs cat >/held/data") == ""

    def checksum(self):
        """Of that data."""
        return self.run("md5sum </held/data")
