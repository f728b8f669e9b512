"""What virt-handler and the container runtime do behind a resize."""

import time

import pytest

from cluster.harness.objects import amount, conditions_of, resources_of

from .machines import CPU_LIMIT, GIB, LOCKS, LOCK_LIMIT, MIB, linux_vm

HOTPLUGGED = {"persistentVolumeClaim": {"claimName": "data", "hotpluggable": True}}


def may_open_its_disk(machine):
    """The kernel asks the device rules only when a device is opened."""
    disk = f"/proc/{machine.pid('qemu-system')}/root/run/kubevirt/hotplug-disks/data"
    return machine.node().run(f"echo $$ >{machine.cgroups()[1]}/cgroup.procs; (: <{disk}) 2>&1 || true") == ""


def test_a_hotplugged_block_volume_outlasts_growth_of_overhead(stack, boot, claim):
    claim("data", "ReadWriteMany")
    machine = boot()
    machine.patch(linux_vm(machine.namespace, data=HOTPLUGGED))
    machine.wait_until(lambda: "Ready" in [each.get("phase") for each in machine.instance()["status"]["volumeStatus"]])
    machine.wait_until(lambda: machine.linux.run("[ -b /dev/vdb ] && echo before >/dev/vdb && sync && echo written"))
    time.sleep(10)  # until virt-handler has no other cause to look at the VMI
    assert may_open_its_disk(machine)

    by_hand = {"name": "compute", "resources": {"requests": {"cpu": "150m"}}}
    stack.api.request("PATCH", stack.api.path("Pod", machine.pod()["metadata"]["name"], machine.namespace) + "/resize",
                      {"spec": {"containers": [by_hand]}}, "strategic-merge-patch+json")
    machine.wait_until(lambda: not may_open_its_disk(machine), timeout=30)

    machine.resize_in_place("--overhead=128Mi")
    machine.wait_until(lambda: may_open_its_disk(machine), timeout=15)
    assert machine.linux.run("echo 3 >/proc/sys/vm/drop_caches; head -n 1 /dev/vdb") == "before\n"


def test_the_agent_restores_the_lock_limit_that_virt_handler_sets_on_a_target(stack, boot):
    stack.configure(gates=["ReservedOverheadMemlock"])
    machine = boot(labels=LOCKS, domain={
        **CPU_LIMIT, "memory": {"guest": "1Gi", "maxGuest": "3Gi", "reservedOverhead": {"memLock": "Required"}}})
    machine.resize_in_place("--memory=1280Mi")
    machine.move()
    assert machine.explained()["kubevirtMemlockBytes"] < LOCK_LIMIT
    machine.check_sizes(1280 * MIB, lock_limit=LOCK_LIMIT)


def edit_while_the_target_starts(machine):
    with machine.moving():
        machine.migrate()
        machine.wait_until(lambda: len(machine.pods()) == 2)
        machine.edit(guest="2Gi", sockets=2)


def test_by_itself_kubevirt_plugs_a_size_into_a_target_that_was_made_before_the_edit(stack, boot, namespace):
    machine = boot()
    with stack.resizes_left_to_kubevirt(namespace):
        edit_while_the_target_starts(machine)
        machine.wait_until(lambda: machine.guest_memory() == 2 * GIB, timeout=60)
        assert machine.memory_limits()[1] < GIB + 300 * MIB


def test_with_vmfit_it_does_not(boot):
    machine = boot()
    edit_while_the_target_starts(machine)
    assert machine.guest_memory() < machine.memory_limits()[1] - 200 * MIB
    machine.wait_until(lambda: machine.size() == (2 * GIB, 2) and not conditions_of(machine.instance()).get("HotMemoryChange"))
    machine.check_sizes(2 * GIB, 2)


@pytest.mark.chart(resize={"shrink": False})
def test_kubevirts_own_shrink_has_a_target_that_holds_the_guest(boot):
    machine = boot()
    machine.resize_in_place("--memory=2Gi")
    with machine.moving():
        machine.edit(guest="1Gi")
        target = machine.wait_until(lambda: [each for each in machine.pods() if each["status"]["phase"] == "Pending"])[0]
        assert amount(resources_of(target, "compute")["limits"]["memory"]) > 2 * GIB + 200 * MIB
    machine.check_sizes(GIB)
