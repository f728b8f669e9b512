"""VMs whose memory a device pins: QEMU's `edu` behind the node's emulated IOMMU, and the kernel's vDPA simulator."""

import json
import time

import pytest

from cluster.harness.objects import resource

from .machines import GIB, MIB, PASSTHROUGH, WASTED, Machine, linux_vm
from .nodes import KUBEVIRT_IMAGE, VDPA_DEVICE

pytestmark = pytest.mark.chart(resize={"agentSeconds": 15, "guestSeconds": 25})

QEMU = "qemu-system"
ADDS_VDPA = f"""#!/bin/sh
echo "$4" | sed 's|</devices>|<interface type="vdpa"><source dev="{VDPA_DEVICE}"/><model type="virtio"/></interface>&|'
"""


def test_pinned_pages_follow_the_guest(stack, boot):
    machine = boot(devices=PASSTHROUGH)
    lock = machine.explained()
    assert machine.process(QEMU)["locked"] == pytest.approx(GIB, abs=MIB)

    machine.resize_in_place("--memory=1536Mi")
    machine.check_sizes(1536 * MIB, overhead=GIB, lock_limit=lock["memlockAfterHotplugBytes"])
    assert machine.process(QEMU)["locked"] == pytest.approx(1536 * MIB, abs=MIB)
    machine.wait_until(lambda: not machine.pending())

    machine.resize_in_place("--memory=1Gi")
    assert machine.process(QEMU)["locked"] == pytest.approx(machine.guest_memory(), abs=MIB)
    machine.check_sizes(GIB, overhead=GIB)


def test_no_room_to_pin_fails_the_resize_and_not_the_vm(stack, boot):
    machine = boot(devices=PASSTHROUGH)
    same, node = machine.identity(), machine.node()

    def fails_to_grow(reason, guest):
        outcome = machine.outcome_of(lambda: machine.edit(guest=guest))
        assert (outcome["phase"], outcome["reason"]) == ("NeedsRestart", reason)
        assert machine.guest_memory() == GIB and machine.identity() == same
        node.run(f"rm {WASTED}")

    time.sleep(12)  # until the agent has measured the guest as it runs
    machine.waste(int(stack.agent_metric(node, "vmfit_vm_room_under_limit_bytes")) - 20 * MIB)
    fails_to_grow("OverheadTooLarge", "1536Mi")

    available = int(node.run("grep MemAvailable /proc/meminfo").split()[1]) << 10
    node.run(f"mount -o remount,size=100% /dev/shm; fallocate -l {available - 600 * MIB} {WASTED}")
    fails_to_grow("NodeLacksMemory", "1792Mi")

    machine.resize_in_place("--memory=1280Mi")
    machine.check_sizes(1280 * MIB, overhead=GIB)


def test_a_guest_that_gets_only_a_part_is_no_success(stack, boot):
    mappings = "/sys/module/vfio_iommu_type1/parameters/dma_entry_limit"
    node = stack.nodes["node-1"]
    node.run(f"echo 100 >{mappings}")
    try:
        machine = boot(devices=PASSTHROUGH)
    finally:
        node.run(f"echo 65535 >{mappings}")
    same = machine.identity()
    outcome = machine.outcome_of(lambda: machine.edit(guest="1536Mi"))
    assert (outcome["phase"], outcome["reason"]) == ("Failed", "GuestDidNotAccept")
    assert "part of the way" in outcome["message"]
    assert GIB < machine.guest_memory() <= GIB + 200 * MIB and machine.identity() == same


@pytest.fixture
def with_vdpa(stack, vmfit, namespace):
    """A VM's options for a real vDPA interface. A hook sidecar stands in for that of the binding plugin."""
    stack.api.apply(resource("node.k8s.io/v1", "RuntimeClass", "vdpa", handler="vdpa"))
    stack.api.apply(resource("v1", "ConfigMap", "vdpa", namespace, data={"hook": ADDS_VDPA}))
    stack.configure(gates=["Sidecar"], network={"binding": {"vdpa": {}}},
                    defaultRuntimeClass="vdpa",
                    supportContainerResources=[{"type": "sidecar", "resources": {"limits": {"memory": "100M"}}}])
    sidecar = {"image": KUBEVIRT_IMAGE, "imagePullPolicy": "Never",
               "command": ["sidecar-shim"], "args": ["--version", "v1alpha3"],
               "configMap": {"name": "vdpa", "key": "hook", "hookPath": "/usr/bin/onDefineDomain"}}
    return {"devices": {**PASSTHROUGH, "interfaces": [{"name": "default", "binding": {"name": "vdpa"}}]},
            "annotations": {"hooks.kubevirt.io/hookSidecars": json.dumps([sidecar])},
            "domain": {"memory": {"guest": "1Gi", "maxGuest": "1280Mi"}}}


def test_vfio_and_vdpa_need_no_padding_and_virtio_mem_fails_beside_vdpa(stack, boot, with_vdpa):
    machine = boot(**with_vdpa)
    lock = machine.explained()
    assert lock["kubevirtMemlockBytes"] < lock["memlockNeededBytes"] == 3 * GIB
    assert machine.compute()["requests.memory"] < 2 * GIB + 300 * MIB
    assert machine.process(QEMU)["locked"] >= GIB
    assert "Discarding RAM is disabled" in machine.attach_virtio_mem(256 * MIB)


def test_a_start_that_the_agent_was_too_late_for_is_tried_again(stack, start, with_vdpa):
    machine, node = start(**with_vdpa, startStrategy="Paused"), stack.nodes["node-1"]
    agent = int(node.run("ps | awk '/vmfit a[g]ent/ { print $1 }'"))
    machine.wait_until(lambda: stack.api.list("Event", machine.namespace, fieldSelector="reason=LockLimitRaised"))
    node.run(f"kill -STOP {agent}")
    try:
        machine.wait_until(lambda: f"to {3 * GIB}: Operation not permitted" in json.dumps(machine.events("SyncFailed")))
    finally:
        node.run(f"kill -CONT {agent}")
    machine.wait_until(lambda: machine.instance()["status"]["phase"] == "Running")


def test_without_the_agent_libvirts_demand_is_the_predicted_one(stack, namespace, request):
    stack.configure()
    stack.uninstall()
    machine = Machine(stack, linux_vm(namespace, devices=PASSTHROUGH, startStrategy="Paused"))
    request.addfinalizer(machine.stop)
    machine.wait_until(lambda: machine.instance()["status"]["phase"] == "Running")
    lock = machine.explained()
    assert machine.process("virtqemud")["limit"] == lock["kubevirtMemlockBytes"]
    assert machine.process(QEMU)["limit"] == lock["memlockNeededBytes"]
    refusal = machine.attach_virtio_mem(2 * GIB)
    assert f"to {lock['memlockAfterHotplugBytes']}: Operation not permitted" in refusal
