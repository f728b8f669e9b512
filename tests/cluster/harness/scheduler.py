"""The real kube-scheduler, for a ControlPlane. It listens on no port."""

import json
import subprocess

from .process import ROOT


def start_scheduler(plane, extenders=()):
    """With the default plugins, except preemption: vmfit does not count on it."""
    tools = subprocess.check_output([ROOT / "scripts/cluster-tools", "kube-scheduler"], text=True).strip()
    configuration = plane.folder / "kube-scheduler.json"
    configuration.write_text(json.dumps({
        "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaderElect": False},
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 5000, "burst": 5000},
        "profiles": [{"schedulerName": "default-scheduler",
                      "plugins": {"multiPoint": {"disabled": [{"name": "DefaultPreemption"}]}}}],
        "extenders": list(extenders)}))
    return plane.spawn("kube-scheduler", [f"{tools}/kube-scheduler", f"--config={configuration}", "--secure-port=0"],
                       env={"GOGC": "400"})


def create_node(api, node):
    """Admission taints a new node as not ready, and no kubelet will ever report that it is."""
    api.create(node)
    return api.update(node)
