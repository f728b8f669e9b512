"""VMs with a real Linux, and what their guests, cgroups and processes say."""

import contextlib
import itertools
import json
import re

from cluster.harness import RunningVm
from cluster.harness.objects import amount, resource, resources_of
from cluster.harness.stage import ENDINGS
from guest import linux
from node.kubelet import container_status

from .nodes import BOOT_DISK
from .stack import PASSTHROUGH_RESOURCE, PATIENCE, wait_for

MIB, GIB = 1 << 20, 1 << 30
PAGE = 4096
WASTED = "/dev/shm/wasted"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
KEPT_BACK = 64 * MIB  # what a guest may keep of the memory that it was to give back
# A policy says of a VM with these labels that it locks its memory. No device does so, so only the limit shows it.
LOCKS, LOCK_LIMIT = {"locks": "true"}, 4 * GIB
# KubeVirt migrates a VM with a CPU limit over one connection, and not eight, which emulated nodes do sooner.
CPU_LIMIT = {"resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "1"}}}
PASSTHROUGH = {"hostDevices": [{"name": "edu", "deviceName": PASSTHROUGH_RESOURCE}]}


def linux_vm(namespace, name="db", run=True, labels=None, annotations=None, domain=None, devices=None, data=None, **spec):
    """It has 1Gi and one socket, and may grow to 3Gi and four. `data` is the source of a second disk.
    Without an interface, KubeVirt might leave it no PCIe port for memory."""
    volumes = [{"name": "boot", "hostDisk": {"path": BOOT_DISK, "type": "Disk", "shared": True}},
               *([{"name": "data", **data}] if data else [])]
    disks = [{"name": each["name"], "disk": {"bus": "virtio", "readonly": each["name"] == "boot"}} for each in volumes]
    template = {"terminationGracePeriodSeconds": 0, "volumes": volumes, "networks": [{"name": "default", "pod": {}}],
                **spec, "domain": {
        "cpu": {"sockets": 1, "cores": 1, "threads": 1, "maxSockets": 4, "model": "host-passthrough"},
        "memory": {"guest": "1Gi", "maxGuest": "3Gi"},
        "devices": {"disks": disks, "interfaces": [{"name": "default", "masquerade": {}}],
                    "autoattachGraphicsDevice": False, "logSerialConsole": False, **(devices or {})}, **(domain or {})}}
    return resource("kubevirt.io/v1", "VirtualMachine", name, namespace, labels, spec={
        "runStrategy": "Always" if run else "Halted",
        "template": {"metadata": {"labels": labels or {}, "annotations": annotations or {}}, "spec": template}})


def preferring(node):
    """For a VMI's spec."""
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    return {"affinity": {"nodeAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}}}


class Console(linux.Linux):
    """The serial port of whichever launcher runs the guest."""

    def __init__(self, machine):
        self._machine = machine

    def run(self, command, seconds=PATIENCE // 2):
        machine = self._machine
        folder = f"/proc/{machine.pid('virt-launcher-m')}/root/run/kubevirt-private/{machine.instance()['metadata']['uid']}"
        answer = machine.node().run(f"""cd {folder}; read -r command; export command
            export talk='echo "$command";
                while read -rt {seconds} line && [ "${{line#=}}" = "$line" ]; do echo "$line" >&2; done; true'
            socat UNIX:virt-serial0 'SYSTEM:eval $talk,nofork' 2>&1""", stdin=command + "\n")
        return answer.replace("\r", "")


class Machine(RunningVm):
    def __init__(self, stack, item):
        super().__init__(stack, item["metadata"]["namespace"], item["metadata"]["name"], None)
        self._stack, self.linux, self._unseen = stack, Console(self), None
        stack.api.create(item)

    def wait_until(self, check, timeout=PATIENCE):
        return super().wait_until(check, timeout, longest_pause=0.5)

    def wait_until_booted(self):
        self.wait_until(self.is_running)
        # Until it is ready, the guest echoes what it is sent, and answers it later.
        numbers = itertools.count()
        wait_for(lambda: self.linux.run(f"echo {(number := next(numbers))}", seconds=5) == f"{number}\n")
        # MemTotal leaves out what the kernel has set aside at boot.
        self._unseen = amount(self.instance()["status"]["memory"]["guestAtBoot"]) - self.linux.memory()
        return self

    def node(self):
        return self._stack.nodes[self.instance()["status"]["nodeName"]]

    def cgroups(self):
        """The folders of the pod and of `compute`."""
        pod = self.pod()
        qos, uid = pod["status"]["qosClass"].lower(), pod["metadata"]["uid"].replace("-", "_")
        folder = ("/sys/fs/cgroup/kubepods.slice/" + (f"kubepods-pod{uid}.slice" if qos == "guaranteed" else
                                                      f"kubepods-{qos}.slice/kubepods-{qos}-pod{uid}.slice"))
        return folder, f"{folder}/cri-containerd-{container_status(pod, 'compute')['containerID'].partition('//')[2]}.scope"

    def pid(self, name):
        return int(self.node().run(f"""for pid in $(cat {self.cgroups()[1]}/cgroup.procs); do
            if read -r name </proc/$pid/comm && [ "${{name#{name}}}" != "$name" ]; then echo $pid; break; fi; done"""))

    def process(self, name):
        """Its lock limit, and what it has locked, in bytes."""
        text = self.node().run("cat /proc/{0}/limits /proc/{0}/status".format(self.pid(name)))
        limit = re.search(r"Max locked memory +(\w+)", text)[1]
        return {"limit": float("inf") if limit == "unlimited" else int(limit),
                "locked": int(re.search(r"VmLck:\s+(\d+)", text)[1]) << 10}

    def memory_limits(self):
        """Those of the pod's cgroup and of `compute`'s."""
        return [int(each) for each in self.node().run("cat {}/memory.max {}/memory.max".format(*self.cgroups())).split()]

    def attach_virtio_mem(self, size):
        """Through libvirt alone, which returns its answer."""
        libvirt = self.pid("virtqemud")
        return self.node().run(
            f"""cat >/proc/{libvirt}/root/tmp/device.xml
            nsenter -t {libvirt} -m -p -r -S 107 -G 107 virsh -c qemu+unix:///session?socket=/run/libvirt/libvirt-sock \\
              attach-device {self.namespace}_{self.name} /tmp/device.xml 2>&1 || true""",
            stdin=f"<memory model='virtio-mem'><target><size unit='b'>{size}</size><node>0</node>"
                  "<block unit='MiB'>2</block><requested>0</requested></target></memory>")

    def waste(self, size):
        """Charges this much to `compute`, as a leak in QEMU would."""
        self.node().run(f"echo $$ >{self.cgroups()[1]}/cgroup.procs; fallocate -l {size} {WASTED}")

    def explained(self):
        """What vmfit predicts for the VMI."""
        done = self._stack.cluster.vmfit("explain", f"vmi/{self.name}", "-n", self.namespace, "-ojson")
        return json.loads(done.stdout)["items"][0]

    def guest_memory(self):
        return self.linux.memory() + self._unseen

    def identity(self):
        """What changes with a migration or a restart."""
        return self.pod()["metadata"]["uid"], self.pid("qemu-system")

    def progress(self):
        return (self.record() or {}).get("spec", {}).get("resize", {})

    def outcome_of(self, change):
        """The record of the resize that `change` causes, once that has ended."""
        former = self.progress()
        change()
        return self.wait_until(lambda: (now := self.progress()) != former and now.get("phase") in ENDINGS and now)

    def resize_in_place(self, *flags):
        """With `vmfit resize`."""
        same = self.identity()
        done = self._stack.cluster.vmfit("resize", f"vm/{self.name}", "-n", self.namespace, "--in-place-only", *flags)
        assert done.returncode == 0, done.stdout + done.stderr
        assert self.identity() == same

    def move(self):
        """Migrates it."""
        with self.moving():
            self.migrate()

    @contextlib.contextmanager
    def moving(self):
        """For what starts a migration. It ends once the same guest runs in another pod, and the first has ended."""
        source, boot = self.pod()["metadata"]["uid"], self.linux.run(BOOT_ID)
        failed = [each for each in self.migrations() if each["status"]["phase"] == "Failed"]
        yield

        def ended():
            live = [pod["metadata"]["uid"] for pod in self.pods() if pod["status"]["phase"] in ("Pending", "Running")]
            return source not in live or [each.get("status", {}).get("phase") for each in self.migrations()].count(
                "Failed") > len(failed)

        self.wait_until(ended)
        self.wait_until(lambda: self.pod()["metadata"]["uid"] != source, timeout=30)
        assert self.linux.run(BOOT_ID) == boot

    def check_sizes(self, guest, sockets=1, overhead=0, lock_limit=0):
        """The guest, both cgroups, the lock limit and the VMI's status agree on this size, and nothing is held.
        `overhead` is what the pod has beyond KubeVirt's own."""
        def agree():
            instance, pod = self.instance(), self.pod()
            assert not self.hold() and not {"HotMemoryChange", "HotVCPUChange"} & self.pending()
            assert self.size() == (guest, sockets) and amount(instance["spec"]["domain"]["memory"]["guest"]) == guest
            assert 0 <= amount(instance["status"]["memory"]["guestCurrent"]) - guest <= KEPT_BACK
            limit = amount(resources_of(pod, "compute")["limits"]["memory"])
            assert 200 * MIB < limit - guest - overhead < 400 * MIB
            of_pod = sum(amount(each["resources"]["limits"]["memory"]) for each in pod["spec"]["containers"])
            in_force = self.memory_limits()
            lent = in_force[1] - limit // PAGE * PAGE  # by rescue
            assert 0 <= lent <= (GIB if "vmfit.io/rescue" in instance["metadata"]["labels"] else 0)
            assert abs(in_force[0] - lent - of_pod) < PAGE
            assert 0 <= self.guest_memory() - guest <= KEPT_BACK and self.linux.cpus() == sockets
            assert self.process("qemu-system")["limit"] >= lock_limit
            return True

        self.wait_until(agree, timeout=180)

    def events(self, reason):
        return self._stack.api.list("Event", self.namespace, fieldSelector=f"involvedObject.name={self.name},reason={reason}")

    def stop(self):
        self._stack.api.delete(resource("kubevirt.io/v1", "VirtualMachine", self.name, self.namespace))
