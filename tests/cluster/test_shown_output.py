"""What the manual shows for commands that need a cluster is what they print."""

import re

import yaml

from cluster.harness.measured import wait_until_measured
from manual import ROOT, shown

MIB = 1 << 20
GUIDES = ROOT / "examples" / "guides"


def example(path, namespace):
    item = yaml.safe_load((GUIDES / path).read_text())
    item["metadata"]["namespace"] = namespace
    return item


def test_top(cluster, chart, measured, namespace):
    fleet = measured(chart({"agent": {"enabled": True}}))
    fleet.add_vm(namespace, "db", "node-a", overhead=300 * MIB, limited=True)
    fleet.add_vm(namespace, "cache", "node-a", overhead=260 * MIB, limited=True)
    fleet.add_vm(namespace, "web", "node-a", overhead=170 * MIB)
    fleet.add_vm(namespace, "reports", "node-b")
    wait_until_measured(fleet.add_agent("node-a"), 3)
    printed = cluster.vmfit("top", "-n", namespace, "--timeout=60s").stdout
    assert printed.split() == shown("monitoring.md", "vmfit top -n shop")


def test_kubectl_apply(cluster, install, namespace):
    cluster.api.create(example("size/quota.yaml", namespace))
    install()
    done = cluster.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(example("size/vm.yaml", namespace)))
    assert (done.stderr + done.stdout).split() == shown("guides/size-a-vm.md", "kubectl apply -f vm.yaml")


def test_resize(cluster, stage, namespace):
    stage.install()
    stage.run(example("resize/vm.yaml", namespace))
    printed = cluster.vmfit("resize", "vm/cache", "-n", namespace, "--memory=8Gi", "--sockets=4").stdout
    expected = " ".join(shown("guides/resize-in-place.md", "vmfit resize vm/cache -n shop --memory 8Gi --sockets 4"))
    # Which of the steps between the first and the last are seen depends on the moments at which the command looks.
    steps = re.compile(r"(?<=is edited\.).* s (?=Resized)|[\d.]+ s (?=The VM is edited)")
    assert steps.sub("", " ".join(printed.replace(namespace, "shop").split())) == steps.sub("", expected)


def test_the_guides_cluster_wide_objects_can_be_applied_in_turn(cluster):
    files = [GUIDES / each for each in ("kata/class.yaml", "kata/class-fixed.yaml", "devices/gpu-policy.yaml",
                                        "devices/vdpa-policy.yaml")]
    try:
        assert [cluster.kubectl("apply", "-f", file).stderr for file in files] == [""] * len(files)
    finally:
        cluster.kubectl("delete", *(f"--filename={file}" for file in files[1:]))
