"""A Linux machine under QEMU's software emulation, for what a test cannot do on its own host."""

import base64
import hashlib
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "vmfit"
HOST = "10.0.2.2"  # the host's loopback, from inside
PATH = "/usr/bin:/usr/sbin:/sbin:/bin"
CPU = "qemu64,+sse4.2,+ssse3,+sse4.1,+popcnt"
NIC = "user,model=virtio-net-pci,ipv6=off"


class Machine:
    """Runs commands through QEMU's guest agent. `payload` is a file that appears as /dev/vda.
    `hardware` are flags for QEMU, and `arguments` are for the kernel."""

    def __init__(self, built, folder, payload=None, keep_changes=False,
                 hardware=("-cpu", CPU, "-m", "3G", "-nic", NIC), arguments=""):
        self.console = folder / "console.log"
        channel = folder / "guest-agent"
        command = [
            "qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot",
            "-machine", "q35", "-accel", "tcg", *hardware,
            "-kernel", built / "kernel",
            "-append", "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1 mitigations=off "
                       f"init_on_alloc=0 apparmor=0 net.ifnames=0 vdpa_sim.use_va=0 {arguments} "
                       "norandmaps",  # so that QEMU can reuse a program's translation at its next start
            "-serial", f"file:{self.console}",
            "-device", "virtio-serial", "-device", "virtserialport,chardev=agent",
            "-chardev", f"socket,id=agent,path={channel},server=on,wait=off",
            "-device", "nvme,serial=node,drive=root",
            "-drive", f"file={built / 'disk'},id=root,if=none,format=raw,cache=unsafe,"
                      f"snapshot={'off' if keep_changes else 'on'}",
        ]
        if payload:
            command += ["-drive", f"file={payload},if=virtio,format=raw,readonly=on"]
        # The machine ends with the tests, however they end.
        self.qemu = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *map(str, command)], stdin=subprocess.DEVNULL)
        self.socket = socket.socket(socket.AF_UNIX)
        while self.socket.connect_ex(str(channel)) != 0:
            assert self.qemu.poll() is None, "QEMU did not start"
            time.sleep(0.1)
        self.socket.settimeout(300)
        self.replies, self._calling = self.socket.makefile(), threading.Lock()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.qemu.kill()
        self.qemu.wait()

    def call(self, command, **arguments):
        with self._calling:
            self.socket.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
            line = self.replies.readline()
        assert line, f"the machine has stopped:\n{self.console.read_text()}"
        reply = json.loads(line)
        assert "return" in reply, reply
        return reply["return"]

    def spawn(self, script, stdin="", capture=False):
        return self.call("guest-exec", path="/bin/sh", arg=["-ec", script], env=[f"PATH={PATH}"],
                         **{"input-data": base64.b64encode(stdin.encode() or b"\n").decode(),
                            "capture-output": capture})["pid"]

    def run(self, script, stdin="", seconds=600):
        """The output of a shell script, which must succeed."""
        pid = self.spawn(script, stdin, capture=True)
        deadline = time.monotonic() + seconds
        pause = 0.05
        while not (status := self.call("guest-exec-status", pid=pid))["exited"]:
            assert time.monotonic() < deadline, f"still running after {seconds}s: {script}"
            time.sleep(pause)
            pause = min(pause * 1.5, 1)
        output, errors = (base64.b64decode(status.get(key, "")).decode(errors="replace")
                          for key in ("out-data", "err-data"))
        assert status.get("exitcode") == 0, f"{script}\n{output}{errors}"
        return output

    def write(self, path, text):
        self.run(f"mkdir -p {Path(path).parent}; cat >{path}", stdin=text)

    def start_containerd(self):
        self.spawn("GOGC=400 exec containerd >/var/log/containerd.log 2>&1")
        self.run("until [ -S /run/containerd/containerd.sock ]; do sleep 0.5; done")

    def import_image(self, path):
        self.run(f"ctr --namespace k8s.io images import {path}")


def build(kubelet, scratch, recipe=HERE, **options):
    """The folder with a machine's kernel and disk, which is made once for each state of the files in `recipe`."""
    digest = hashlib.sha256(subprocess.check_output([kubelet, "--version"]))
    for file in [HERE / "debian.sh", *sorted(recipe.rglob("*"))]:
        digest.update(file.read_bytes() if file.is_file() and file.suffix not in (".py", ".pyc") else b"")
    built = CACHE / f"{recipe.parent.name}-{digest.hexdigest()[:12]}"
    if built.exists():
        return built

    partial = built.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    subprocess.run([recipe / "build-disk", kubelet, partial], check=True)
    # Unpacking the images is slow under emulation, so it is done now and kept.
    with Machine(partial, scratch, keep_changes=True, **options) as machine:
        machine.start_containerd()
        for image in machine.run("ls /images").split():
            machine.import_image(f"/images/{image}")
        machine.run("rm -r /images; echo u >/proc/sysrq-trigger; sleep 2; sync")
    return partial.rename(built)
