"""Resizes that cannot be done in place. Each ends with its reason, and with nothing held."""

import pytest

from cluster.harness import eventually
from cluster.harness.objects import DEDICATED, GUARANTEED, HUGEPAGES, WITH_GPU, limit_range, vm

GIB = 1 << 30


@pytest.fixture
def run(stage, namespace):
    """With the chart's defaults, but for `resize`."""
    def start(resize=None, kubelet=None, **domain):
        stage.install(**(resize or {}))
        return stage.run(vm(namespace, **domain), kubelet=kubelet)

    return start


def is_untouched(machine):
    machine.wait_until(lambda: not machine.hold())
    return machine.growth() == {} and not machine.launcher().calls()


@pytest.mark.parametrize("domain, size, reason", [
    (DEDICATED, ("2Gi", 4), "DedicatedCpus"), (HUGEPAGES, ("4Gi", 2), "Hugepages")], ids=["dedicated", "hugepages"])
def test_what_a_pod_cannot_change_is_left_to_a_migration(run, domain, size, reason):
    machine = run(**domain)
    machine.edit(*size)
    message = machine.is_handed_over(reason, *size)
    eventually(lambda: any(event[1] == "ResizeHandedOver" and message in event[2] for event in machine.events()))


def test_an_infeasible_size_is_taken_back_and_left_to_a_migration(stage, run):
    machine = run()
    machine.kubelet, machine.migration_stalls = "Infeasible", True
    machine.edit("4Gi")
    assert "the stand-in kubelet says Infeasible" in machine.reaches("HandedOver", "Infeasible")
    assert is_untouched(machine)
    machine.migration_stalls = False
    machine.is_handed_over("Infeasible", "4Gi", 2)
    assert stage.vmfit.controllers[-1].metric("vmfit_controller_resizes_total", outcome="HandedOver", reason="Infeasible") == 1


def test_a_node_without_pod_resize(run):
    machine = run(kubelet="Unsupported")
    machine.edit("4Gi")
    machine.is_handed_over("PodResizeUnsupported", "4Gi", 2)


def test_a_change_of_qos_class(cluster, namespace, run):
    """The quota brings a CPU limit of one for each vCPU, and the request grows by only a tenth of that."""
    cluster.set_quota(namespace, {"limits.cpu": "100"})
    machine = run(resources={"requests": {"cpu": "2", "memory": "2Gi"}, "limits": {"memory": "2Gi"}},
                  devices={"logSerialConsole": False})
    machine.edit(sockets=4)
    assert "from Guaranteed to Burstable" in machine.is_handed_over("QosChange", "2Gi", 4)


def test_a_release_on_which_it_has_not_been_tried(stage, run):
    stage.configure(version="v1.99.0")
    machine = run()
    machine.edit("4Gi")
    machine.is_handed_over("UntestedRelease", "4Gi", 2)


def test_a_namespace_that_has_opted_out(cluster, namespace, run):
    cluster.create_namespace(namespace, {"vmfit.io/resize": "false"})
    machine = run()
    machine.edit("4Gi")
    machine.wait_until_migrated()
    machine.has("4Gi", 2)
    assert not machine.record()


def test_a_namespace_that_the_webhook_does_not_serve(cluster, stage, namespace, run):
    selector = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [namespace]}]}
    outside = run({"webhook": {"namespaceSelector": selector}})
    inside = stage.run(vm(cluster.create_namespace(f"{namespace}-in")))
    for machine in (outside, inside):
        machine.patch({"spec": {"template": {"metadata": {"annotations": {"overhead.vmfit.io/backup": "1Gi"}}}}})
    inside.reaches("Resized")
    outside.edit("4Gi")
    outside.wait_until_migrated()
    outside.has("4Gi", 2)
    assert not outside.record() and "vmfit.io/ledger" not in outside.instance()["metadata"].get("annotations", {})


@pytest.mark.parametrize("limit, words", [("quota", "exceeded quota"), ("limitrange", "maximum memory usage per Container")])
def test_a_size_that_the_namespace_does_not_allow_changes_nothing(cluster, api, namespace, run, limit, words):
    if limit == "quota":
        cluster.set_quota(namespace, {"requests.memory": "3Gi"})
    else:
        api.create(limit_range(namespace, max={"memory": "3Gi"}))
    machine = run(**GUARANTEED)
    machine.edit("4Gi")
    assert words in machine.reaches("HandedOver", "PodResizeRefused")
    assert is_untouched(machine) and machine.size() == (2 * GIB, 2)


def test_where_nothing_migrates_a_restart_is_needed(stage, run):
    stage.configure(update_methods=[])
    machine = run()
    machine.kubelet = "Infeasible"
    machine.edit("4Gi")
    machine.reaches("NeedsRestart", "Infeasible")
    assert is_untouched(machine) and machine.stayed()


def test_memory_that_vfio_could_not_map_is_left_alone_and_sockets_are_not(run):
    machine = run(**WITH_GPU, memory={"guest": "2Gi", "maxGuest": "256Gi"})
    machine.edit("130Gi")
    assert "VFIO can map only 127Gi" in machine.reaches("NeedsRestart", "VfioMemory")
    assert is_untouched(machine) and machine.pending() == {"RestartRequired"}

    machine.edit("2Gi", 4)
    machine.is_resized_in_place("2Gi", 4)


@pytest.mark.parametrize("edit", [{"guest": "9Gi"}, {"guest": "1Gi"}, {"sockets": 1}, {"sockets": 9}], ids=str)
def test_a_size_out_of_range_changes_nothing(run, edit):
    machine = run()
    machine.edit(**edit)
    machine.wait_until(lambda: machine.pending() == {"RestartRequired"})
    assert is_untouched(machine) and machine.stayed()


def test_shrinking_is_off_by_default(run):
    machine = run()
    machine.edit("4Gi")
    machine.is_resized_in_place("4Gi", 2)
    machine.migration_stalls = True
    machine.edit("3Gi")
    machine.reaches("HandedOver", "ShrinkNotEnabled")
    machine.migration_stalls = False
    machine.wait_until_migrated()
    machine.has("3Gi", 2)


# Time limits. Only the one that is to pass is short, so that a busy machine cannot reach another first.


@pytest.mark.parametrize("answer, reason", [("Deferred", "Deferred"), ("Error", "PodResizeTimedOut")])
def test_a_kubelet_that_does_not_get_there_in_time(run, answer, reason):
    machine = run({"deferredSeconds": 2})
    machine.kubelet = answer
    machine.edit("4Gi")
    assert f"the stand-in kubelet says {answer}" in machine.is_handed_over(reason, "4Gi", 2)


def test_a_node_without_an_agent(run):
    machine = run({"agents": False, "agentSeconds": 1})
    machine.edit("4Gi")
    assert "the agent on node-a did not answer" in machine.is_handed_over("AgentSilent", "4Gi", 2)


def test_a_guest_without_a_driver_is_reported_and_its_pod_keeps_the_room(run):
    machine = run({"shrink": True, "guestSeconds": 2})
    machine.launcher().behave(driver=False)
    machine.edit("4Gi")
    assert "virtio-mem driver" in machine.reaches("Failed", "GuestDidNotAccept")
    assert not machine.hold() and not machine.pending() and machine.stayed()
    assert machine.growth() == {"requests.memory": 2 * GIB}
    eventually(lambda: any(event[:2] == ("Warning", "ResizeFailed") for event in machine.events()))


def test_a_guest_that_stalls_in_giving_memory_back_gets_it_all_again(run):
    machine = run({"shrink": True, "guestSeconds": 2}, **GUARANTEED)
    machine.edit("4Gi")
    machine.has("4Gi", 2)
    compute = machine.compute()
    machine.launcher().behave(keeps=3 * GIB)
    machine.edit("2Gi")
    assert "still had 3Gi" in machine.reaches("Failed", "GuestKeptMemory")
    machine.has("4Gi", 2)
    assert machine.compute() == compute and machine.stayed()


def test_without_the_opt_in_guests_are_left_to_kubevirt_and_overhead_still_grows(api, run):
    machine = run({"writeStatus": False})
    api.patch(machine.instance(), {"metadata": {"annotations": {"overhead.vmfit.io/backup": "1Gi"}}})
    machine.wait_until(lambda: machine.growth() == {"requests.memory": GIB})
    machine.edit("4Gi")
    machine.wait_until_migrated()
    machine.has("4Gi", 2)
    assert machine.growth() == {"requests.memory": 3 * GIB}
