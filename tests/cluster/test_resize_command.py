"""`vmfit resize` against a cluster."""

import pytest

from cluster.harness.objects import WITH_GPU, instancetype, vm, vm_of_instancetype

MIB, GIB = 1 << 20, 1 << 30


@pytest.fixture
def run(stage, namespace):
    stage.install(shrink=True, guestSeconds=3)
    return lambda item=None: stage.run(item or vm(namespace))


@pytest.fixture
def resize(cluster, namespace):
    return lambda machine, flags: cluster.vmfit("resize", f"vm/{machine.name}", "-n", namespace, "--timeout=90s", *flags.split())


def test_it_returns_once_the_guest_has_the_size(run, resize):
    machine = run()
    done = resize(machine, "--memory 4Gi --sockets 4 --overhead 128Mi")
    assert done.returncode == 0, done.stdout + done.stderr
    assert machine.launcher().size() == machine.size() == (4 * GIB, 4)
    assert machine.growth()["requests.memory"] == 2 * GIB + 128 * MIB + 16 * MIB
    assert "In place:" in done.stdout
    assert done.stdout.endswith("Resized in place: guest 2Gi to 4Gi, sockets 2 to 4, 128Mi more overhead.\n")
    assert "Nothing to do" in resize(machine, "--memory 4Gi").stdout


def test_another_instancetype(api, namespace, run, resize):
    api.create(instancetype(namespace, "small", "2Gi", 2))
    api.create(instancetype(namespace, "large", "4Gi", 4))
    machine = run(vm_of_instancetype(namespace, "small"))
    done = resize(machine, "--instancetype large")
    assert done.returncode == 0, done.stdout + done.stderr
    assert machine.launcher().size() == (4 * GIB, 4)


def test_it_follows_a_migration_to_its_end(run, resize):
    machine = run()
    machine.kubelet = "Infeasible"
    done = resize(machine, "--memory 4Gi")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Resized by migration" in done.stdout and machine.size()[0] == 4 * GIB


@pytest.mark.parametrize("flags, words", [("--memory 6Gi", "the quota"), ("--memory 2049Mi", "not a multiple of 2Mi"),
                                          ("--sockets 9", "room for 8 sockets")])
def test_what_cannot_be_had_changes_nothing(cluster, namespace, run, resize, flags, words):
    cluster.set_quota(namespace, {"requests.memory": "5Gi"})
    machine = run()
    before = machine.vm()["spec"]
    done = resize(machine, flags)
    assert done.returncode == 1 and words in done.stdout and "Nothing was changed" in done.stderr
    assert machine.vm()["spec"] == before


def test_a_guest_that_takes_nothing_is_a_failure_each_time(run, resize):
    machine = run()
    machine.launcher().behave(driver=False)
    for _ in range(2):
        done = resize(machine, "--memory 4Gi")
        assert done.returncode == 1 and "virtio-mem driver" in done.stdout + done.stderr


def test_sockets_that_had_no_room_can_be_asked_for_again_on_a_vm_that_cannot_migrate(namespace, run, resize):
    machine = run(vm(namespace, **WITH_GPU))
    machine.kubelet = "Infeasible"
    done = resize(machine, "--sockets 4")
    assert done.returncode == 1 and "Takes a restart" in done.stderr
    machine.kubelet = None
    machine.wait_until(lambda: not machine.hold() and not machine.growth())
    done = resize(machine, "--sockets 4")
    assert done.returncode == 0, done.stdout + done.stderr
    assert machine.launcher().size()[1] == 4 and machine.stayed()
