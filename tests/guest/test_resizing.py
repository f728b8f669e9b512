"""An edit of the VM, as a real Linux guest sees it."""

from cluster.harness import eventually

from .rig import PATIENCE

GIB = 1 << 30


def test_a_guest_with_no_driver_is_reported_and_gets_the_memory_once_it_has_one(boot):
    guest = boot(guestSeconds=5)
    machine, linux = guest.machine, guest.linux
    assert linux.run("rmmod virtio_mem") == ""
    memory = linux.memory()

    outcome = guest.resize(guest="2Gi")
    assert (outcome["phase"], outcome["reason"]) == ("Failed", "GuestDidNotAccept")
    assert "virtio-mem driver" in outcome["message"] and linux.memory() == memory
    assert machine.compute()["limits.memory"] > 2 * GIB and not machine.hold() and not machine.migrations()

    assert linux.run("insmod /modules/virtio_mem.ko") == ""
    eventually(lambda: linux.memory() == memory + GIB, PATIENCE)
