"""A real kubelet and containerd in the machine, joined to the control plane on the host."""

import json
import re
import time

from cluster.harness import eventually
from cluster.harness.agent import metrics_token
from cluster.harness.install import NAMESPACE
from cluster.harness.objects import resource

from .machine import HOST

NAME = "node"
API_SERVICE = "10.0.0.1"
IMAGE = {"repository": "localhost/vmfit", "tag": "test", "pullPolicy": "Never"}
SAMPLE_SECONDS = 5
PATIENCE = 600  # seconds; emulation is slow, and slower on a busy host
# Kata's handler makes an ordinary container here. stand_in_shim.py starts the hypervisor beside it.
HANDLERS = "".join(f'[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.{name}]\n'
                   'runtime_type = "io.containerd.runc.v2"\n' for name in ("runc", "kata-qemu"))


def container_status(pod, name):
    return next((each for each in pod["status"].get("containerStatuses", []) if each["name"] == name), {})


def configure_kubelet(machine, cluster, name, address, settings):
    """Writes its files, and returns the command that starts it."""
    identity = cluster.authority.issue(f"system:node:{name}", groups=["system:nodes"])
    files = {
        "ca.crt": cluster.authority.cert.read_text(), "node.crt": identity.cert.read_text(),
        "node.key": identity.key.read_text(),
        "kubeconfig": cluster.write_kubeconfig(
            name, cluster={"server": f"https://{HOST}:{cluster.port}", "certificate-authority": "ca.crt"},
            user={"client-certificate": "node.crt", "client-key": "node.key"}).read_text(),
        "config": json.dumps({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "enableServer": False, "makeIPTablesUtilChains": False, "runtimeRequestTimeout": "10m", "syncFrequency": "10m",
            # A limit that suits a real CPU would starve a program on an emulated one.
            "cpuCFSQuota": False,
            "featureGates": {"KubeletCrashLoopBackOffMax": True},
            "crashLoopBackOff": {"maxContainerRestartPeriod": "5s"}, **settings}),
    }
    for file, text in files.items():
        machine.write(f"/etc/kubelet/{file}", text)
    return ("GOGC=400 exec kubelet --config /etc/kubelet/config --kubeconfig /etc/kubelet/kubeconfig "
            f"--node-ip {address} --housekeeping-interval 1m >/var/log/kubelet.log 2>&1")


class Node:
    def __init__(self, machine, cluster):
        self.machine, self.api, self.run = machine, cluster.api, machine.run
        kubelet = configure_kubelet(machine, cluster, NAME, "10.0.2.15", {
            "cgroupDriver": "cgroupfs", "localStorageCapacityIsolation": False, "nodeStatusUpdateFrequency": "5m"})

        machine.run("cat >>/etc/containerd/config.toml", stdin=HANDLERS)
        machine.start_containerd()
        self.run("modprobe virtio_blk")
        machine.import_image("/dev/vda")
        self.run(f"""
            for n in 0 1; do vdpa dev add name vdpa$n mgmtdev vdpasim_net; done
            chmod 666 /dev/vhost-vdpa-*
            mkdir -m 777 /var/libvirt-cache
            # Else khugepaged fills out QEMU's thread stacks in the middle of a test, which adds about 11Mi.
            echo 0 >/sys/kernel/mm/transparent_hugepage/khugepaged/max_ptes_none
            # That alone would also have the kernel reclaim pages of zeros, which it does not by default.
            echo 0 >/sys/kernel/mm/transparent_hugepage/shrink_underused
            echo 127.0.0.1 localhost >/etc/hosts
            ip address add {API_SERVICE} dev lo""")
        # In place of kube-proxy.
        machine.spawn(f"exec socat TCP-LISTEN:443,bind={API_SERVICE},fork TCP:{HOST}:{cluster.port}")
        # At its usual priority, its periodic work would leave the pods little of an emulated CPU.
        self._kubelet = machine.spawn(f"renice 10 -p $$; {kubelet}")

        cluster.create_namespace(NAMESPACE)
        self.api.apply(resource("v1", "ConfigMap", "kube-root-ca.crt", NAMESPACE,
                                data={"ca.crt": cluster.authority.cert.read_text()}))
        eventually(lambda: time.sleep(2) or self._ready(), PATIENCE)

    def _ready(self):
        node = self.api.find("Node", NAME) or {}
        if self.machine.call("guest-exec-status", pid=self._kubelet)["exited"]:
            raise RuntimeError(f"the kubelet has ended:\n{self.logs()}")
        return any((each["type"], each["status"]) == ("Ready", "True")
                   for each in node.get("status", {}).get("conditions", []))

    def create(self, pod, api=None):
        """Binds it too, since there is no scheduler."""
        return (api or self.api).create({**pod, "spec": {**pod["spec"], "nodeName": NAME}})

    def logs(self):
        return self.run("tail -n 40 /var/log/kubelet.log /var/log/pods/*/*/*.log || true")


class Pod:
    def __init__(self, node, created):
        self.node, self.created = node, created
        self.namespace, self.name, self.uid = (self.created["metadata"][key]
                                               for key in ("namespace", "name", "uid"))
        qos = self.created["status"]["qosClass"]
        self.cgroup = f"/sys/fs/cgroup/kubepods/{'' if qos == 'Guaranteed' else qos.lower() + '/'}pod{self.uid}"

    def now(self):
        return self.node.api.get("Pod", self.name, self.namespace)

    def status(self, container):
        return container_status(self.now(), container)

    def wait_until_running(self, container):
        eventually(lambda: "running" in self.status(container).get("state", {}), PATIENCE)

    def events(self):
        found = self.node.api.list("Event", self.namespace, fieldSelector=f"involvedObject.uid={self.uid}")
        return [(each["type"], each["reason"], each["message"]) for each in found]

    def cgroup_of(self, container):
        return f"{self.cgroup}/{self.status(container)['containerID'].partition('//')[2]}"

    def pid(self, container, name):
        return int(self.node.run(f"""
            for pid in $(cat {self.cgroup_of(container)}/cgroup.procs); do
              if grep -q ^{name} /proc/$pid/comm; then echo $pid; break; fi
            done"""))

    def lock_limit(self, container, name):
        """The soft and the hard one."""
        limits = self.node.run(f"cat /proc/{self.pid(container, name)}/limits")
        return tuple(map(int, re.search(r"Max locked memory +(\d+) +(\d+)", limits).groups()))

    def delete(self):
        self.node.api.request("DELETE", self.node.api.path("Pod", self.name, self.namespace),
                              gracePeriodSeconds=1)
        eventually(lambda: not self.node.api.find("Pod", self.name, self.namespace), PATIENCE)


class Agent(Pod):
    """The pod that the chart's DaemonSet would get on this node."""

    def __init__(self, node, installation):
        self.installation = installation
        template = installation.manifest("DaemonSet", "vmfit-agent")["spec"]["template"]
        super().__init__(node, node.create(resource("v1", "Pod", "vmfit-agent", NAMESPACE, template["metadata"]["labels"],
                                                    spec=template["spec"])))
        eventually(lambda: self.status("agent").get("ready"), PATIENCE)

    def kill(self):
        """The kubelet starts it again."""
        def killed():
            self.node.run(f"kill -KILL {self.pid('agent', 'vmfit')}")
            return True

        eventually(killed, PATIENCE, ignoring=[ValueError, KeyError])

    def readings(self, pod):
        """The series about a pod, by name without the common prefix."""
        header = f"Authorization: Bearer {metrics_token(self.node.api)}"
        text = self.node.run(f"wget -qO- --header '{header}' http://{self.now()['status']['podIP']}:8080/metrics")
        series = re.findall(rf'^vmfit_vm_(\w+)\{{.*pod="{pod.name}".*\}} (\S+)$', text, re.MULTILINE)
        return {name: float(value) for name, value in series}
