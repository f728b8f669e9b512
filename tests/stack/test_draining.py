"""`can-drain` and `explain` against what kubectl and virt-handler do."""

import json

import pytest

from cluster.harness.objects import container, pod

from .machines import CPU_LIMIT, GIB, PASSTHROUGH
from .stack import wait_for


def on_pod_network(binding, **options):
    return {"devices": {"interfaces": [{"name": "default", binding: {}}]}, **options}


def with_disk(**source):
    return {"data": source}


def host_disk(shared):
    return with_disk(hostDisk={"path": f"/var/disks/{shared}.img", "type": "DiskOrCreate", "capacity": "8Mi", "shared": shared})


# Each with the reason that virt-handler gives, or None. They go to the nodes in turn, and only the first has devices.
KINDS = {
    "masquerade": (on_pod_network("masquerade"), None),
    "bridge": (on_pod_network("bridge"), "InterfaceNotLiveMigratable"),
    "allowed-bridge": (on_pod_network("bridge", annotations={"kubevirt.io/allow-pod-bridge-network-live-migration": ""}), None),
    "no-interface-listed": ({"devices": {"interfaces": None}, "networks": None}, "InterfaceNotLiveMigratable"),
    "host-device": ({"devices": PASSTHROUGH}, "HostDeviceNotLiveMigratable"),
    "own-claim": (with_disk(persistentVolumeClaim={"claimName": "readwriteonce"}), "DisksNotLiveMigratable"),
    "gpu": ({"devices": {"gpus": PASSTHROUGH["hostDevices"]}}, "HostDeviceNotLiveMigratable"),
    "shared-claim": (with_disk(persistentVolumeClaim={"claimName": "readwritemany"}), None),
    "own-host-disk": (host_disk(False), "DisksNotLiveMigratable"),
    "shared-host-disk": (host_disk(True), None),
    "hyperv-passthrough": ({"domain": {"features": {"hypervPassthrough": {"enabled": True}}}},
                           "HypervPassthroughNotLiveMigratable"),
    "reenlightenment": ({"domain": {"features": {"hyperv": {"reenlightenment": {}}}}}, "NoTSCFrequencyNotLiveMigratable"),
}


@pytest.fixture
def schedulable(stack):
    yield
    for name in stack.nodes:
        stack.cluster.kubectl("uncordon", name)


def verdict(stack, node):
    return json.loads(stack.cluster.vmfit("can-drain", node, "-ojson").stdout)["nodes"][0]["verdict"]


def drain(stack, node, seconds):
    # vmfit's own pods would leave too, and each start of a pod takes a while here.
    return stack.cluster.kubectl("drain", node, f"--timeout={seconds}s", "--pod-selector=kubevirt.io=virt-launcher",
                                 "--ignore-daemonsets", "--delete-emptydir-data")


def test_a_drain_is_stuck_without_room_for_the_grown_guest_and_ends_with_it(stack, boot, namespace, schedulable):
    machine = boot(domain=CPU_LIMIT)
    own = machine.node().name
    other = next(name for name in stack.nodes if name != own)
    filler = container("filler", *[{"memory": "3Gi"}] * 2, image="localhost/sandbox:1")
    filler = stack.api.create(pod(namespace, [filler], nodeName=other, terminationGracePeriodSeconds=0))
    assert verdict(stack, own) == "drains"

    machine.resize_in_place("--memory=2Gi")
    same = machine.identity()
    assert verdict(stack, own) == "stuck"
    assert "global timeout reached" in drain(stack, own, 20).stderr
    assert "Insufficient memory" in json.dumps([each["status"].get("conditions") for each in machine.pods()])
    assert machine.identity() == same

    stack.api.delete(filler)
    stack.cluster.kubectl("uncordon", own)
    wait_for(lambda: verdict(stack, own) == "drains")
    with machine.moving():
        assert drain(stack, own, 500).returncode == 0
    machine.check_sizes(2 * GIB)


def test_virt_handler_and_vmfit_agree_on_what_can_migrate(stack, start, namespace, claim):
    for mode in ("ReadWriteOnce", "ReadWriteMany"):
        claim(mode.lower(), mode)
    small = {"memory": {"guest": "64Mi"}}
    machines = {name: start(name=name, run=False, **{**options, "domain": {**small, **options.get("domain", {})}},
                            startStrategy="Paused", evictionStrategy="None") for name, (options, _) in KINDS.items()}
    explained = json.loads(stack.cluster.vmfit("explain", "-n", namespace, "-ojson").stdout)["items"]
    by_vmfit = {each["name"]: not each.get("migrationObstacle") for each in explained}

    by_handler = {}
    # A node that starts two at once misses KubeVirt's deadlines.
    waiting = iter(machines.values())
    while batch := dict(zip(stack.nodes, waiting)):
        for node, machine in batch.items():
            there = {"nodeSelector": {"kubernetes.io/hostname": node}}
            machine.patch({"spec": {"runStrategy": "Always", "template": {"spec": there}}})
        for machine in batch.values():
            machine.wait_until(lambda: machine.instance()["status"]["phase"] == "Running")
            by_handler[machine.name] = next(each.get("reason") for each in machine.instance()["status"]["conditions"]
                                            if each["type"] == "LiveMigratable")
            machine.stop()
    assert by_handler == {name: reason for name, (_, reason) in KINDS.items()}
    assert by_vmfit == {name: reason is None for name, reason in by_handler.items()}
