"""VMs on the node whose launchers take the calls of a resize. Their guests never run, so they accept no memory."""

import json
from xml.etree import ElementTree

from cluster.harness import eventually
from cluster.harness.objects import amount
from cluster.harness.running import Host

from .kubelet import PATIENCE
from .launcher import HERE, QEMU, LauncherPod, launcher_manifest

PROGRAMS = "/opt/launcher"


class ResizableLauncher(LauncherPod):
    @staticmethod
    def manifest(instance):
        manifest, metadata = launcher_manifest(instance), instance["metadata"]
        compute = manifest["spec"]["containers"][0]
        compute["command"] += ["launcher", "python3", f"{PROGRAMS}/witness.py", "--libvirt=qemu:///session",
                               *(f"--{key}={metadata[key]}" for key in ("name", "namespace", "uid"))]
        compute["volumeMounts"].append({"name": "programs", "mountPath": PROGRAMS})
        manifest["spec"]["volumes"].append({"name": "programs", "hostPath": {"path": PROGRAMS}})
        return manifest

    def create_domain(self, instance):
        domain = instance["spec"]["domain"]
        interfaces = "".join(f'<interface type="vdpa"><source dev="/dev/vhost-vdpa-{number}"/></interface>'
                             for number, each in enumerate(domain["devices"].get("interfaces", [])) if "binding" in each)
        xml = (HERE / "resizable.xml").read_text().format(
            guest=amount(domain["memory"]["guest"]), max_guest=amount(domain["memory"]["maxGuest"]), interfaces=interfaces)
        said = self.virsh("create --paused /dev/stdin", xml)
        assert "created" in said, said
        eventually(lambda: "launcher-sock" in self.shell("sleep 2; ls /var/run/kubevirt/sockets"), PATIENCE)

    def domain(self):
        """By libvirt: the bytes asked of virtio-mem, and the vCPUs. Then QEMU's PID."""
        xml = ElementTree.fromstring(self.virsh("dumpxml guest"))
        vcpus = int(xml.find("vcpu").get("current", xml.findtext("vcpu")))
        return int(xml.findtext("devices/memory/target/requested", "0")) << 10, vcpus, self.pid("compute", QEMU)

    def cgroups(self):
        """Under the same keys as the witness's."""
        folders = {"compute": self.cgroup_of("compute"), "pod": self.cgroup}
        files = {f"{name}/{file}": f"{folder}/{file}"
                 for name, folder in folders.items() for file in ("memory.max", "cpu.weight")}
        return dict(zip(files, map(int, self.node.run("cat " + " ".join(files.values())).split())))

    def witnessed(self):
        """For each call that changed the domain: its name, and the cgroups just before it."""
        return [json.loads(line) for line in self.shell("cat $XDG_RUNTIME_DIR/witnessed 2>/dev/null").splitlines()]


class RealHost(Host):
    def __init__(self, node):
        self._node = node
        sources = {f"stand_in_launcher/{file.name}": file for file in (HERE.parent / "stand_in_launcher").glob("*.py")}
        for name, file in {**sources, "witness.py": HERE / "witness.py"}.items():
            node.machine.write(f"{PROGRAMS}/{name}", file.read_text())

    def start_domain(self, instance, pod):
        ResizableLauncher(self._node, pod).create_domain(instance)
