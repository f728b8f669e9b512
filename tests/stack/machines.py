"""VMs with a real Linux, and what their guests, cgroups and processes say."""

import re

from cluster.harness import RunningVm
from cluster.harness.objects import amount, resource, resources_of
from guest import linux
from node.kubelet import container_status

from .nodes import GUEST_IMAGE
from .stack import PATIENCE, wait_for

MIB, GIB = 1 << 20, 1 << 30
PAGE = 4096
ENDED = ("Resized", "Failed", "HandedOver", "NeedsRestart")
KEPT_BACK = 64 * MIB  # what a guest may keep of the memory that it was to give back


def linux_vm(namespace, name="db", labels=None, annotations=None, domain=None, devices=None, **spec):
    """It has 1Gi and one socket, and may grow to 3Gi and four."""
    kernel = {"image": GUEST_IMAGE, "imagePullPolicy": "Never", "kernelPath": "/boot/vmlinuz", "initrdPath": "/boot/initrd"}
    return resource("kubevirt.io/v1", "VirtualMachine", name, namespace, labels, spec={"runStrategy": "Always", "template": {
        "metadata": {"labels": labels or {}, "annotations": annotations or {}},
        "spec": {"terminationGracePeriodSeconds": 0, "domain": {
            "cpu": {"sockets": 1, "cores": 1, "threads": 1, "maxSockets": 4, "model": "host-passthrough"},
            "memory": {"guest": "1Gi", "maxGuest": "3Gi"},
            "firmware": {"kernelBoot": {"kernelArgs": f"{linux.ARGUMENTS} mitigations=off", "container": kernel}},
            "devices": {"autoattachPodInterface": False, "autoattachGraphicsDevice": False, "logSerialConsole": False,
                        **(devices or {})}, **(domain or {})}, **spec}}})


class Console(linux.Linux):
    """The serial port of whichever launcher runs the guest."""

    def __init__(self, machine):
        self._machine = machine

    def run(self, command, seconds=120):
        machine = self._machine
        folder = f"/proc/{machine.pid('virt-launcher-m')}/root/run/kubevirt-private/{machine.instance()['metadata']['uid']}"
        answer = machine.node().run(f"""cd {folder}; read -r command; export command
            export talk='printenv command; while read -r line && [ "${{line#=}}" = "$line" ]; do echo "$line" >&2; done'
            timeout {seconds} socat UNIX:virt-serial0 'SYSTEM:eval $talk,nofork' 2>&1""", stdin=command + "\n")
        return answer.replace("\r", "")


class Machine(RunningVm):
    def __init__(self, stack, item):
        super().__init__(stack, item["metadata"]["namespace"], item["metadata"]["name"], None)
        self._stack, self.linux, self._unseen = stack, Console(self), None
        stack.api.create(item)

    def wait_until(self, check, timeout=PATIENCE):
        return super().wait_until(check, timeout)

    def wait_until_booted(self):
        self.wait_until(self.is_running)
        wait_for(lambda: "ready" in self.linux.run("echo ready", seconds=10))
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
        return self.wait_until(lambda: (now := self.progress()) != former and now.get("phase") in ENDED and now)

    def grow_in_place(self, **size):
        same = self.identity()
        outcome = self.outcome_of(lambda: self.edit(**size))
        assert outcome["phase"] == "Resized", outcome
        assert self.identity() == same

    def move(self):
        """Migrates it."""
        source, migration = self.pod()["metadata"]["uid"], self.migrate()
        phase = self.wait_until(lambda: {self._stack.api.get(migration["kind"], migration["metadata"]["name"], self.namespace)
                                         .get("status", {}).get("phase")} & {"Succeeded", "Failed"})
        assert phase == {"Succeeded"}
        self.wait_until_moved(source)

    def wait_until_moved(self, source):
        self.wait_until(lambda: [pod["metadata"]["uid"] != source for pod in self.pods()
                                 if pod["status"]["phase"] in ("Pending", "Running")] == [True])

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
            assert self.memory_limits() == [of_pod // PAGE * PAGE, limit // PAGE * PAGE]
            assert 0 <= self.guest_memory() - guest <= KEPT_BACK and self.linux.cpus() == sockets
            assert self.process("qemu-system")["limit"] >= lock_limit
            return True

        self.wait_until(agree, timeout=180)

    def delete(self):
        self._stack.api.delete(resource("kubevirt.io/v1", "VirtualMachine", self.name, self.namespace))
        self.wait_until(lambda: not self.pods())
