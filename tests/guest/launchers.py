"""A launcher with real libvirt and QEMU, in namespaces of its own. Its gRPC server is the stand-in."""

import contextlib
import itertools
import json
import shutil
import subprocess
import uuid
from pathlib import Path

from cluster.harness import eventually
from cluster.harness.objects import amount
from stand_in_launcher import wire

from . import linux

HERE = Path(__file__).parent
BOOT = "/var/run/kubevirt/container-disks/kernel-boot"
QEMU_CONF = 'stdio_handler = "logd"\nsecurity_driver = "none"\nnamespaces = []\ncgroup_controllers = []\nmax_core = 0\n'

_serial = itertools.count(1)


class Launcher:
    """It has no network, not even loopback. `run` is its /run, which outlives it."""

    def __init__(self, cluster, instance, statistics_period):
        self._statistics_period = statistics_period  # seconds between the balloon driver's reports
        self._instance, self._metadata = instance, instance["metadata"]
        folder = cluster.folder / f"pod-{next(_serial)}"
        self._files, self.run = folder / "files", folder / "run"
        self._console = f"/run/kubevirt-private/{self._metadata['uid']}/virt-serial0"
        shutil.copytree(linux.build(), self.run / BOOT.removeprefix("/var/run/"))
        shutil.copytree(HERE.parent / "stand_in_launcher", self._files / "opt/tests/stand_in_launcher")
        self._write("etc/libvirt/qemu.conf", QEMU_CONF)
        self._write("etc/libvirt/virtlogd.conf", "")
        self._write("etc/libvirt/virtqemud.conf", f'listen_tls = 0\nlisten_tcp = 0\nhost_uuid = "{uuid.uuid4()}"\n')

        flags = " ".join(f"--{key}={self._metadata[key]}" for key in ("name", "namespace", "uid"))
        self.process = cluster.spawn(folder.name, [
            "unshare", "--mount", "--pid", "--net", "--uts", "--ipc", "--kill-child", HERE / "enter-pod", folder,
            "sh", "-ec", self._prepare(flags)])
        self.process.wait_until((self.run / "kubevirt/sockets/launcher-sock").exists, timeout=300)
        self.root = Path(f"/proc/{self.pids()[0]}/root")
        self.linux = linux.Linux(f"{self.root}{self._console}")

    def boot(self):
        self._start_domain()
        log = Path(f"{self.root}{self._console}-log")
        self.process.wait_until(lambda: b"guest is ready" in log.read_bytes(), timeout=600)

    def pids(self):
        """As the host numbers them, the first process first."""
        def family(pid):
            yield pid
            for task in Path(f"/proc/{pid}/task").glob("*/children"):
                with contextlib.suppress(OSError):
                    for child in task.read_text().split():
                        yield from family(int(child))

        return list(family(self.process.pid))[1:]

    def qemu(self):
        """Its PID."""
        return next(pid for pid in self.pids() if Path(f"/proc/{pid}/comm").read_text().startswith("qemu-system"))

    def call(self, method, message=b""):
        """The fields of the reply."""
        reply = subprocess.run(
            ["curl", "--silent", "--show-error", "--noproxy", "*", "--http2-prior-knowledge", "--max-time", "300",
             "--unix-socket", "launcher-sock", "-H", "content-type: application/grpc", "-H", "te: trailers",
             "--data-binary", "@-", f"http://localhost/{wire.SERVICE}/{method}"], cwd=self.run / "kubevirt/sockets",
            input=len(message).to_bytes(5, "big") + message, capture_output=True, check=True)
        return wire.fields(reply.stdout[5:])

    def domain(self):
        return json.loads(self.call("GetDomain")[2])["Spec"]

    def libvirt(self, script):
        """Runs Python in the pod, with `connection` open to its libvirt."""
        script = f"import libvirt\nconnection = libvirt.open('qemu:///session')\n{script}"
        return subprocess.check_output(
            ["nsenter", f"--target={self.pids()[0]}", "--all", "--root", "--wd", "--setuid=107", "--setgid=107",
             "env", "-i", "XDG_RUNTIME_DIR=/var/run", "LIBVIRT_AUTOSTART=0", "/usr/bin/python3", "-c", script], text=True)

    def stop(self):
        pids = self.pids()
        self.process.kill()
        eventually(lambda: not any(Path(f"/proc/{pid}/root").exists() for pid in pids))

    def _write(self, path, text):
        (self._files / path).parent.mkdir(parents=True, exist_ok=True)
        (self._files / path).write_text(text)

    def _prepare(self, flags):
        return f"""mkdir -p {Path(self._console).parent} $XDG_CONFIG_HOME/libvirt
            cp /etc/libvirt/qemu.conf $XDG_CONFIG_HOME/libvirt/
            virtlogd -f /etc/libvirt/virtlogd.conf &
            virtqemud -f /etc/libvirt/virtqemud.conf &
            until [ -S /run/libvirt/libvirt-sock ]; do sleep 0.1; done
            python3 -m stand_in_launcher {flags} --libvirt=qemu:///session"""

    def _start_domain(self):
        domain = self._instance["spec"]["domain"]
        memory, cpu = domain["memory"], domain["cpu"]
        xml = (HERE / "domain.xml").read_text().format(
            name="{namespace}_{name}".format(**self._metadata), guest=amount(memory["guest"]),
            max_guest=amount(memory["maxGuest"]), vcpus=cpu["sockets"], max_vcpus=cpu["maxSockets"],
            last_vcpu=cpu["maxSockets"] - 1, boot=BOOT, arguments=linux.ARGUMENTS, console=self._console,
            statistics_period=self._statistics_period)
        self.libvirt(f"connection.createXML({xml!r})")
