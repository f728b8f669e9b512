"""A cluster of two emulated nodes with all of KubeVirt. The control plane, virt-api and virt-controller run on the host."""

import contextlib
import json
import os
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster.harness import ControlPlane, RealKubeVirt, eventually
from cluster.harness.agent import metrics_token
from cluster.harness.install import CHART, NAMESPACE
from cluster.harness.objects import conditions_of, resource
from cluster.harness.scheduler import start_scheduler
from node.kubelet import API_SERVICE, IMAGE
from node.machine import HOST

from . import nodes, virt_handler

PATIENCE = 600  # seconds; emulation is slow
CONTROLLERS = ["daemonset", "deployment", "replicaset", "job", "endpoints", "endpointslice", "disruption", "node-lifecycle",
               "persistentvolume-binder", "root-ca-certificate-publisher"]
GATES = ["HostDevices", "HostDisk", "DeclarativeHotplugVolumes", *os.environ.get("VMFIT_STACK_GATES", "").split()]
PASSTHROUGH_RESOURCE = "example.com/edu"
VALUES = {
    "image": IMAGE, "webhook": {"replicas": 1, "drainSeconds": 0, "timeoutSeconds": 25},
    "agent": {"enabled": True, "sampleSeconds": 10, "gateSeconds": 200},
    "resize": {"enabled": True, "writeStatus": True, "shrink": True, "replicas": 1, "agentSeconds": 120},
    "rescue": {"enabled": True}}


def wait_for(check):
    """Like `eventually`, but leaves the CPUs to the nodes."""
    return eventually(check, PATIENCE, longest_pause=0.5)


class Stack:
    def __init__(self, folder, programs):
        self._folder, self._programs, self._exit = Path(folder), Path(programs), contextlib.ExitStack()

    def __enter__(self):
        with self._exit:
            self._start()
            self._exit = self._exit.pop_all()
        return self

    def __exit__(self, *_):
        self._exit.close()

    def _start(self):
        built, payload = nodes.build(self._folder), nodes.make_payload(self._folder, self._programs)
        tunnel = self._exit.enter_context(nodes.NodeTunnel())
        self.cluster = self._exit.enter_context(ControlPlane(self._folder, [HOST, API_SERVICE], tunnel, CONTROLLERS))
        self.api, self.cluster.command_seconds = self.cluster.api, PATIENCE
        self.nodes = {node.name: node for node in (nodes.Node(number, built, payload, self.cluster) for number in (1, 2))}
        for node in self.nodes.values():
            self._exit.enter_context(node.machine)
        with ThreadPoolExecutor() as pool:
            joined = pool.map(nodes.Node.join, self.nodes.values())
            start_scheduler(self.cluster)
            self.kubevirt = RealKubeVirt(self.cluster, self._programs, [f"--launcher-image={nodes.KUBEVIRT_IMAGE}"])
            self.configure()
            for item in virt_handler.manifests(self.cluster.authority):
                self.api.apply(item)
            list(joined)
        wait_for(self.nodes_take_vms)

    def configure(self, gates=(), **configuration):
        self.kubevirt.configure(
            gates=[*GATES, *gates], update_methods=["LiveMigrate"],
            vmRolloutStrategy="LiveUpdate", evictionStrategy="LiveMigrate",
            migrations={"disableTLS": True},  # an emulated CPU would encrypt for a minute
            # containerd 1.7 has no image volumes.
            developerConfiguration={"disabledFeatureGates": ["ImageVolume"]} if self.kubevirt.series >= (1, 9) else {},
            permittedHostDevices={"pciHostDevices": [
                {"pciVendorSelector": nodes.PASSTHROUGH_ID, "resourceName": PASSTHROUGH_RESOURCE}]}, **configuration)

    def create_namespace(self):
        """Its quota has KubeVirt give each launcher a memory limit, of the same size as its request."""
        name = self.cluster.create_namespace(f"test-{secrets.token_hex(4)}", {"alpha.kubevirt.io/auto-memory-limits-ratio": "1"})
        self.cluster.set_quota(name, {"limits.memory": "100Gi"})
        return name

    def nodes_take_vms(self):
        def takes_vms(node):
            labels = node["metadata"]["labels"]
            return (labels.get("kubevirt.io/schedulable") == "true" and any(key.startswith("machine-type.") for key in labels)
                    and node["status"].get("allocatable", {}).get("devices.kubevirt.io/kvm", "0") != "0")

        return sum(map(takes_vms, self.api.list("Node"))) == len(self.nodes)

    @contextlib.contextmanager
    def resizes_left_to_kubevirt(self, namespace):
        def label(value):
            self.api.patch(resource("v1", "Namespace", namespace), {"metadata": {"labels": {"vmfit.io/resize": value}}})
            time.sleep(2)  # the webhook does not show when it has seen the change

        label("false")
        yield
        label(None)

    def restart_virt_handler(self, node):
        def heartbeat():
            return self.api.get("Node", node.name)["metadata"]["annotations"]["kubevirt.io/heartbeat"]

        node.run("kill -KILL $(pidof virt-handler)")
        last = heartbeat()
        wait_for(lambda: heartbeat() != last)
        wait_for(self.nodes_take_vms)

    def agent_metric(self, node, name):
        agent, = self.api.list("Pod", NAMESPACE, fieldSelector=f"spec.nodeName={node.name}",
                               labelSelector="app.kubernetes.io/component=agent")
        header = f"Authorization: Bearer {metrics_token(self.api)}"
        return float(node.run(f"wget -qO- --header '{header}' http://{agent['status']['podIP']}:8080/metrics | "
                              f"sed -n 's/^{name}.* //p'"))

    def helm(self, *arguments, **options):
        result = self.cluster.helm(*arguments, "--namespace", NAMESPACE, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def install(self, **changes):
        """Installs or upgrades the chart, with these changes to the sections of VALUES. Returns once all of it works."""
        values = {key: {**VALUES.get(key, {}), **changes.get(key, {})} for key in VALUES | changes}
        if "vmfit" not in self.helm("list", "--short") or json.loads(self.helm("get", "values", "vmfit", "-ojson")) != values:
            self.helm("upgrade", "--install", "vmfit", CHART, "--create-namespace", "--values", "-", stdin=json.dumps(values))
        wait_for(self._vmfit_is_ready)
        wait_for(lambda: self.cluster.vmfit("doctor").returncode == 0)

    def uninstall(self, *flags):
        self.helm("uninstall", "vmfit", "--ignore-not-found", "--timeout=10m", *flags)

    def _vmfit_is_ready(self):
        pods = [each for each in self.api.list("Pod", NAMESPACE) if each["status"]["phase"] in ("Pending", "Running")]
        return len(pods) == 2 + len(self.nodes) and all(
            conditions_of(each).get("Ready") == "True" and "deletionTimestamp" not in each["metadata"] for each in pods)

    def check(self):
        """RunningVm asks whether a stand-in has failed. Here there are none."""
