"""VMs whose memory a device pins: QEMU's `edu` behind the node's emulated IOMMU, and the kernel's vDPA simulator."""

import json

import pytest

from cluster.harness.objects import resource

from .machines import GIB, MIB, PASSTHROUGH, WASTED
from .nodes import VDPA_DEVICE

QEMU = "qemu-system"
ADDS_VDPA = f"""Domain{{Devices: DomainDeviceList{{Interfaces: [DomainInterface{{Model: DomainInterfaceModel{{Type: "virtio"}},
    Source: DomainInterfaceSource{{VDPA: DomainInterfaceSourceVDPA{{Device: "{VDPA_DEVICE}"}}}}}}]}}}}"""


def predicted(stack, machine):
    done = stack.cluster.vmfit("explain", f"vmi/{machine.name}", "-n", machine.namespace, "-ojson")
    return json.loads(done.stdout)["items"][0]


def test_pinned_pages_follow_the_guest_and_libvirt_asks_what_vmfit_says(stack, boot):
    machine = boot(devices=PASSTHROUGH)
    lock = predicted(stack, machine)
    assert machine.process(QEMU)["locked"] == pytest.approx(GIB, abs=MIB)

    machine.resize_in_place("--memory=1536Mi")
    machine.check_sizes(1536 * MIB, overhead=GIB, lock_limit=lock["memlockAfterHotplugBytes"])
    assert machine.process(QEMU)["locked"] == pytest.approx(1536 * MIB, abs=MIB)
    machine.wait_until(lambda: not machine.pending())

    machine.resize_in_place("--memory=1Gi")
    assert machine.process(QEMU)["locked"] == pytest.approx(machine.guest_memory(), abs=MIB)
    machine.check_sizes(GIB, overhead=GIB)


def test_without_the_agent_libvirts_demand_is_the_predicted_one(stack, boot):
    stack.uninstall()
    machine = boot(devices=PASSTHROUGH)
    lock = predicted(stack, machine)
    assert machine.process("virtqemud")["limit"] == lock["kubevirtMemlockBytes"]
    assert machine.process(QEMU)["limit"] == lock["memlockNeededBytes"]
    refusal = machine.attach_virtio_mem(2 * GIB)
    assert f"to {lock['memlockAfterHotplugBytes']}: Operation not permitted" in refusal


def test_no_room_to_pin_fails_the_resize_and_not_the_vm(stack, boot):
    stack.install(resize={"agentSeconds": 15})
    machine = boot(devices=PASSTHROUGH)
    same, node = machine.identity(), machine.node()

    def fails_to_grow(reason, guest):
        outcome = machine.outcome_of(lambda: machine.edit(guest=guest))
        assert (outcome["phase"], outcome["reason"]) == ("NeedsRestart", reason)
        assert machine.guest_memory() == GIB and machine.identity() == same
        node.run(f"rm {WASTED}")

    machine.waste(GIB + 64 * MIB)
    fails_to_grow("OverheadTooLarge", "1536Mi")

    available = int(node.run("grep MemAvailable /proc/meminfo").split()[1]) << 10
    node.run(f"mount -o remount,size=100% /dev/shm; fallocate -l {available - 600 * MIB} {WASTED}")
    fails_to_grow("NodeLacksMemory", "1792Mi")

    machine.resize_in_place("--memory=1280Mi")
    machine.check_sizes(1280 * MIB, overhead=GIB)


def test_a_guest_that_gets_only_a_part_is_no_success(stack, boot):
    stack.install(resize={"guestSeconds": 20})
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
def with_vdpa(stack, vmfit):
    """A VM's options for a real vDPA interface. A domain hook stands in for the binding plugin's sidecar."""
    if stack.kubevirt.series < (1, 9):
        pytest.skip("KubeVirt has Plugins from 1.9")
    stack.api.apply(resource("node.k8s.io/v1", "RuntimeClass", "vdpa", handler="vdpa"))
    stack.configure(gates=["Plugins", "ReservedOverheadMemlock"], network={"binding": {"vdpa": {}}}, defaultRuntimeClass="vdpa")
    plugin = stack.api.apply(resource("plugin.kubevirt.io/v1alpha1", "Plugin", "vdpa",
                                      spec={"domainHooks": [{"cel": {"expression": ADDS_VDPA}}]}))
    yield {"devices": {**PASSTHROUGH, "interfaces": [{"name": "default", "binding": {"name": "vdpa"}}]},
           "domain": {"memory": {"guest": "1Gi", "maxGuest": "1280Mi"}}}
    stack.api.delete(plugin)


def test_the_start_hook_replaces_the_padding_and_virtio_mem_fails_beside_vdpa(stack, boot, with_vdpa):
    stack.install(agent={"startHook": True})
    machine = boot(**with_vdpa)
    lock = predicted(stack, machine)
    assert lock["kubevirtMemlockBytes"] < lock["memlockNeededBytes"] == 3 * GIB
    assert machine.compute()["requests.memory"] < 2 * GIB + 300 * MIB
    assert machine.process(QEMU)["locked"] >= GIB
    assert stack.agent_metric(machine.node(), "vmfit_agent_start_hook_calls_total") >= 1
    assert "failed (ignored)" not in machine.node().log("kubevirt", container="virt-handler", lines=1000)

    assert "Discarding RAM is disabled" in machine.attach_virtio_mem(256 * MIB)
