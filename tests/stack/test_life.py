"""One VM through resizes of each kind, with migrations between them."""

import time

from .machines import CPU_LIMIT, GIB, LOCKS, LOCK_LIMIT, MIB


def test_it_grows_in_place_and_by_kubevirt_in_turn(stack, boot, namespace):
    machine = boot(labels=LOCKS)
    machine.resize_in_place("--memory=1280Mi", "--sockets=2")
    machine.check_sizes(1280 * MIB, 2, lock_limit=LOCK_LIMIT)

    same = machine.identity()
    stack.restart_virt_handler(machine.node())
    machine.check_sizes(1280 * MIB, 2, lock_limit=LOCK_LIMIT)
    assert machine.identity() == same

    machine.move()
    machine.check_sizes(1280 * MIB, 2, lock_limit=LOCK_LIMIT)

    with stack.resizes_left_to_kubevirt(namespace), machine.moving():
        machine.edit(guest="1536Mi")
    machine.check_sizes(1536 * MIB, 2, lock_limit=LOCK_LIMIT)

    machine.resize_in_place("--memory=2Gi", "--sockets=3")
    machine.check_sizes(2 * GIB, 3, lock_limit=LOCK_LIMIT)
    assert not machine.pending()

    former = machine.instance()
    stack.api.delete(former)
    machine.wait_until(lambda: machine.instance()["metadata"]["uid"] != former["metadata"]["uid"])
    machine.wait_until_booted().check_sizes(2 * GIB, 3, lock_limit=LOCK_LIMIT)


def test_it_migrates_after_more_overhead_a_rescue_a_shrink_and_a_refused_one(boot):
    machine = boot(labels={**LOCKS, "vmfit.io/rescue": "true"}, domain=CPU_LIMIT)

    def agrees_before_and_after_a_migration(guest, overhead):
        machine.check_sizes(guest, overhead=overhead, lock_limit=LOCK_LIMIT)
        machine.move()
        machine.check_sizes(guest, overhead=overhead, lock_limit=LOCK_LIMIT)

    machine.resize_in_place("--overhead=256Mi")
    agrees_before_and_after_a_migration(GIB, 256 * MIB)

    before = machine.compute()["limits.memory"]
    machine.waste(512 * MIB)
    machine.wait_until(lambda: machine.events("Rescued"))
    overhead = 256 * MIB + machine.compute()["limits.memory"] - before
    assert overhead >= 384 * MIB
    agrees_before_and_after_a_migration(GIB, overhead)

    machine.resize_in_place("--memory=1280Mi")
    machine.linux.fill(4)
    data = machine.linux.checksum()
    machine.resize_in_place("--memory=1152Mi")
    agrees_before_and_after_a_migration(1152 * MIB, overhead)

    # 128Mi must be free in 1Gi. The idle guest uses about 110Mi, and its kernel hides as much again.
    machine.linux.occupy(730 * MIB)
    time.sleep(15)  # the guest tells its use every 10 s
    outcome = machine.outcome_of(lambda: machine.edit(guest="1Gi"))
    assert (outcome["phase"], outcome["reason"]) == ("Failed", "GuestUsesMemory")
    agrees_before_and_after_a_migration(1152 * MIB, overhead)
    assert machine.linux.oom_kills() == 0 and machine.linux.checksum() == data
