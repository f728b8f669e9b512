"""What virt-handler and the container runtime do behind a resize."""

from cluster.harness.objects import amount, conditions_of, resources_of

from .machines import GIB, MIB, linux_vm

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
    assert may_open_its_disk(machine)

    machine.resize_in_place("--overhead=128Mi")
    machine.wait_until(lambda: may_open_its_disk(machine), timeout=15)
    assert machine.linux.run("echo 3 >/proc/sys/vm/drop_caches; head -n 1 /dev/vdb") == "before\n"
    machine.move()
    assert machine.linux.run("echo 3 >/proc/sys/vm/drop_caches; head -n 1 /dev/vdb") == "before\n"


def test_a_size_is_not_plugged_into_a_target_that_was_made_before_the_edit(stack, boot):
    machine = boot()
    with machine.moving():
        machine.migrate()
        machine.wait_until(lambda: len(machine.pods()) == 2)
        machine.edit(guest="2Gi", sockets=2)
    assert machine.guest_memory() < machine.memory_limits()[1] - 200 * MIB
    machine.wait_until(lambda: machine.size() == (2 * GIB, 2) and not conditions_of(machine.instance()).get("HotMemoryChange"))
    machine.check_sizes(2 * GIB, 2)


def test_kubevirts_own_shrink_has_a_target_that_holds_the_guest(stack, boot):
    stack.install(resize={"shrink": False})
    machine = boot()
    machine.resize_in_place("--memory=2Gi")
    with machine.moving():
        machine.edit(guest="1Gi")
        target = machine.wait_until(lambda: [each for each in machine.pods() if each["status"]["phase"] == "Pending"])[0]
        assert amount(resources_of(target, "compute")["limits"]["memory"]) > 2 * GIB + 200 * MIB
    machine.check_sizes(GIB)
