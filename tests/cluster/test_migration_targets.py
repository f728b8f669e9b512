"""The pod that a migration ends in holds the guest, although KubeVirt does not see to that."""

import pytest

from cluster.harness import eventually
from cluster.harness.objects import GUARANTEED, amount, resources_of, vm
from cluster.harness.process import ON_1_33

GIB = 1 << 30


@pytest.fixture
def limited(cluster, namespace):
    """KubeVirt then gives launchers a limit, and the host fails a test in which a guest is above it."""
    cluster.create_namespace(namespace, {"alpha.kubevirt.io/auto-memory-limits-ratio": "1"})
    cluster.set_quota(namespace, {"limits.memory": "100Gi"})
    return namespace


def edit_while_the_target_starts(machine, **size):
    machine.start_stalls = True
    machine.migrate()
    machine.wait_until(lambda: len(machine.pods()) == 2)
    machine.edit(**size)
    machine.wait_until(lambda: machine.pending() and not machine.hold())


def has_the_pod_of_a_new_vm(stage, machine, **domain):
    fresh = stage.run(vm(machine.namespace, "fresh", **domain))
    machine.wait_until(lambda: machine.compute() == fresh.compute())


def test_memory_is_not_plugged_into_a_target_that_was_made_before_the_edit(stage, limited):
    stage.install()
    machine = stage.run(vm(limited))
    edit_while_the_target_starts(machine, guest="8Gi")
    machine.start_stalls = False
    machine.wait_until_migrated(times=2)
    machine.has("8Gi", 2)
    has_the_pod_of_a_new_vm(stage, machine, guest="8Gi")


def test_a_target_into_which_kubevirt_has_plugged_sockets_grows_to_them(stage, namespace):
    stage.install()
    machine = stage.run(vm(namespace))
    edit_while_the_target_starts(machine, sockets=4)
    machine.start_stalls = False
    machine.has("2Gi", 4)
    has_the_pod_of_a_new_vm(stage, machine, sockets=4)
    assert len(machine.migrations()) == 1


def test_a_target_that_was_overfilled_while_the_webhook_was_away_grows_to_its_guest(stage, namespace):
    vmfit = stage.install()
    machine = stage.run(vm(namespace))
    edit_while_the_target_starts(machine, guest="8Gi")
    stage.spoil()
    vmfit.replicas[-1].process.kill()
    machine.start_stalls = False
    machine.has("8Gi", 2)
    has_the_pod_of_a_new_vm(stage, machine, guest="8Gi")
    assert len(machine.migrations()) == 1


@pytest.mark.skipif(ON_1_33, reason="Kubernetes 1.33 lowers no memory limit")
def test_a_guest_that_kubevirt_shrinks_moves_into_a_pod_of_its_former_size(stage, namespace):
    stage.install()
    machine = stage.run(vm(namespace, **GUARANTEED))
    machine.edit("4Gi")
    machine.is_resized_in_place("4Gi", 2)
    machine.start_stalls = True
    machine.edit("2Gi")
    target, = machine.wait_until(lambda: [each for each in machine.pods() if each["status"]["phase"] == "Pending"])
    assert amount(resources_of(target, "compute")["limits"]["memory"]) > 4 * GIB + (200 << 20)
    machine.start_stalls = False
    machine.has("2Gi", 2)
    machine.wait_until(lambda: machine.growth() == {})


def test_kubevirts_shrink_waits_while_the_webhook_is_away(stage, namespace):
    vmfit = stage.install()
    machine = stage.run(vm(namespace))
    machine.edit("4Gi")
    machine.is_resized_in_place("4Gi", 2)
    stage.spoil()
    vmfit.replicas[-1].process.kill()
    machine.edit("2Gi")
    eventually(lambda: "a pod that is too small for it" in f"{machine.vm()['status']} {machine.last_refusal}")
    assert machine.stayed()
