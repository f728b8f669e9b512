"""Stand-ins for what KubeVirt does on and around a node. libvirt and QEMU are real."""

from pathlib import Path

from cluster.harness import StandInKubeVirt, eventually
from cluster.harness.objects import vmi

from .kubelet import NAME, PATIENCE, Pod

HERE = Path(__file__).parent
MIB = 1 << 20
GUEST = 128 * MIB
IMAGE = "localhost/stand-in-launcher:1"
QEMU = "qemu-system"
AS_QEMU = {"runAsUser": 107, "runAsGroup": 107}


def vdpa_vmi(namespace, name, **memory):
    interfaces = [{"name": network, "binding": {"name": "simulated"}} for network in ("a", "b")]
    item = vmi(namespace, name, sockets=1, memory={"guest": str(GUEST), **memory},
               devices={"interfaces": interfaces})
    item["spec"]["networks"] = [{"name": each["name"], "multus": {"networkName": each["name"]}}
                                for each in interfaces]
    return item


def launcher_manifest(instance):
    manifest = StandInKubeVirt.launcher_of(instance)
    spec = manifest["spec"]
    del spec["initContainers"]
    mounts = {"sockets": "/var/run/kubevirt/sockets", "private": "/var/run/kubevirt-private", "cache": "/cache"}
    folders = {"XDG_CONFIG_HOME": mounts["private"], "XDG_RUNTIME_DIR": mounts["private"],
               "XDG_CACHE_HOME": mounts["cache"]}
    compute = spec["containers"][0]
    del compute["resources"]["requests"]["ephemeral-storage"]  # this kubelet does not account for it
    compute["resources"]["limits"].setdefault("memory", compute["resources"]["requests"]["memory"])
    compute.update(
        image=IMAGE, command=["sh", "-c", (HERE / "stand_in_launcher.sh").read_text()],
        env=[{"name": name, "value": value} for name, value in folders.items()],
        volumeMounts=[{"name": name, "mountPath": path} for name, path in mounts.items()],
        # In place of a device plugin, to reach the vDPA devices. A user other than root gains no capability.
        securityContext={"privileged": True})
    spec.update(securityContext=AS_QEMU, automountServiceAccountToken=False, volumes=[
        {"name": "sockets", "emptyDir": {}}, {"name": "private", "emptyDir": {}},
        # What libvirt learns of QEMU is shared, which saves each start several seconds.
        {"name": "cache", "hostPath": {"path": "/var/libvirt-cache"}}])
    return manifest


class LauncherPod(Pod):
    def shell(self, script):
        """Runs it in `compute`, and returns its output and errors."""
        return self.node.run(self._connect(), stdin=script + "\n")

    def spawn(self, script):
        """The same without waiting: what a script leaves running can keep the connection open."""
        self.node.machine.spawn(self._connect(), stdin=script + "\n")

    def _connect(self):
        # The whole path is too long for a socket's address.
        return (f"cd /var/lib/kubelet/pods/{self.uid}/volumes/*empty-dir/sockets; "
                f"until [ -S shell-sock ]; do sleep 1; done; socat -t {PATIENCE} - UNIX-CONNECT:shell-sock")

    def virsh(self, command, xml=""):
        return self.shell(f"virsh -c qemu:///session {command} <<'END'\n{xml}\nEND")


class Launcher(LauncherPod):
    """Creates a VMI and its pod, both through vmfit's webhook. A migration's `target` has a VMI that runs
    on another node."""

    def __init__(self, node, kubevirt, item, target=False, helpers=()):
        self.instance = node.api.create(item)
        manifest = launcher_manifest(self.instance)
        manifest["spec"]["containers"] += helpers
        status = {"phase": "Scheduling"}
        if target:
            self._label("elsewhere", node.api)
            manifest["metadata"]["labels"]["kubevirt.io/migrationJobUID"] = "1"
            status = {"phase": "Running", "nodeName": "elsewhere"}
        super().__init__(node, node.create(manifest, kubevirt.controller))
        status.update(activePods={self.uid: NAME}, memory={"guestAtBoot": str(GUEST)})
        node.api.patch(self.instance, {"status": status})

    def _label(self, node, api):
        api.patch(self.instance, {"metadata": {"labels": {"kubevirt.io/nodeName": node}}})

    def wait_for_handover(self):
        """virt-controller's rule: `compute` runs, and every other container is ready."""
        def ready():
            status = self.now()["status"]
            if status["phase"] in ("Succeeded", "Failed"):
                raise RuntimeError(f"the launcher has ended: {status}")
            return status["phase"] == "Running" and all(each["ready"] for each in status["containerStatuses"])

        eventually(ready, PATIENCE)
        self._label(NAME, self.node.api)

    def start_domain(self, touched=False):
        """One attempt, as soon as KubeVirt would make it. Returns what virsh says."""
        self.wait_for_handover()
        xml = (HERE / "domain.xml").read_text().format(guest=GUEST,
                                                       allocation="immediate" if touched else "ondemand")
        return self.virsh("create --paused /dev/stdin", xml)
