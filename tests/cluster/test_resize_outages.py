"""Whichever part of vmfit is away, and whenever the owner edits, the guest and its pod end at the right size."""

import signal

import pytest

from cluster.harness import VMFIT, ApiError, eventually
from cluster.harness.install import render
from cluster.harness.objects import GUARANTEED, HUGEPAGES, WITH_GPU, amount, vm
from cluster.harness.process import ON_1_33

MIB, GIB = 1 << 20, 1 << 30


def terminate(replica):
    replica.process.signal(signal.SIGTERM)
    assert replica.process.wait() == 0


def pass_on(stage, machine, guest):
    """Makes the write that virt-controller repeats whenever it looks at the VM. Returns its refusal, if any."""
    try:
        stage.kubevirt.controller.patch(machine.instance(), {"spec": {"domain": {"memory": {"guest": guest}}}})
    except ApiError as error:
        return error.message
    return None


def has_the_pod_of_a_new_vm(stage, machine, **domain):
    fresh = stage.run(vm(machine.namespace, "fresh", **domain))
    machine.wait_until(lambda: machine.compute() == fresh.compute(), timeout=20)


def with_own_resources(guest):
    return {"guest": guest, "resources": dict.fromkeys(["requests", "limits"], {"cpu": "2", "memory": guest})}


# A shrink that vmfit has refused


@pytest.fixture
def refused(stage, namespace):
    """A guest of 6Gi that uses 5Gi, whose VM asks for 2Gi."""
    stage.install(shrink=True)
    machine = stage.run(vm(namespace))
    machine.edit("6Gi")
    machine.is_resized_in_place("6Gi", 2)
    machine.launcher().behave(used=5 * GIB)
    machine.edit("2Gi")
    machine.reaches("Failed", "GuestUsesMemory")
    return machine


def keeps_its_memory(stage, machine):
    """Returns the refusal of virt-controller's write."""
    machine.patch({"metadata": {"labels": {"looked-at": "again"}}})
    refusal = pass_on(stage, machine, "2Gi")
    assert amount(machine.instance()["spec"]["domain"]["memory"]["guest"]) == 6 * GIB
    machine.has("6Gi", 2)
    assert machine.stayed()
    return refusal


def test_a_refused_shrink_waits_while_the_webhook_is_away_and_is_made_once_the_guest_can_spare_it(stage, refused):
    vmfit = stage.vmfit
    stage.spoil()
    vmfit.replicas[-1].process.kill()
    assert "only after vmfit has checked" in keeps_its_memory(stage, refused)
    # KubeVirt's own attempt, and not only the test's.
    refused.wait_until(lambda: "only after vmfit has checked" in f"{refused.vm()['status']} {refused.last_refusal}")

    vmfit.start_replica(port=vmfit.port).wait_until_ready()
    vmfit.wait_until_called()
    refused.launcher().behave(used=GIB)
    refused.patch({"metadata": {"annotations": {"vmfit.io/retry": "1"}}})
    refused.is_resized_in_place("2Gi", 2)
    assert refused.growth() == {}


def test_a_refused_shrink_waits_while_no_controller_leads(stage, refused):
    vmfit = stage.vmfit
    stage.spoil()
    terminate(vmfit.controllers[-1])
    terminate(vmfit.replicas[-1])  # a new webhook need not wait for the last renewal to run out
    vmfit.start_replica(port=vmfit.port).wait_until_ready()
    vmfit.wait_until_called()
    assert keeps_its_memory(stage, refused) is None


def test_a_refused_shrink_outlasts_a_restart_of_the_api_server(cluster, stage, refused):
    stage.spoil()
    stage.vmfit.replicas[-1].process.signal(signal.SIGSTOP)  # so that it has not caught up by the first write
    with stage.nodes.paused():
        cluster.restart_api_server()
        stage.vmfit.replicas[-1].process.signal(signal.SIGCONT)
        eventually(lambda: pass_on(stage, refused, "2Gi") or True, ignoring=[ApiError, OSError])
    keeps_its_memory(stage, refused)


def test_a_refused_shrink_outlasts_an_upgrade_of_kubevirt_to_a_release_that_has_not_been_tried(stage, refused):
    stage.configure(version="v1.99.0")
    stage.vmfit.settle()
    keeps_its_memory(stage, refused)


def test_a_shrink_that_cannot_be_checked_waits_for_the_next_start(stage, namespace):
    stage.install(shrink=True)
    machine = stage.run(vm(namespace, **HUGEPAGES))
    machine.edit("4Gi")
    machine.is_handed_over("Hugepages", "4Gi", 2)
    machine.edit("2Gi")
    machine.reaches("NeedsRestart", "Hugepages")
    machine.has("4Gi", 2)
    assert len(machine.migrations()) == 1


def test_a_namespace_that_has_opted_out_gets_kubevirts_shrink(cluster, stage, namespace, refused):
    cluster.create_namespace(namespace, {"vmfit.io/resize": "false"})
    stage.vmfit.settle()
    eventually(lambda: pass_on(stage, refused, "2Gi") is None)
    refused.wait_until_migrated()
    assert refused.size() == (2 * GIB, 2)


@pytest.mark.parametrize("hook", ["pre-delete", "pre-upgrade"])
def test_uninstalling_or_switching_off_stops_at_a_refused_shrink_and_names_the_vm(cluster, api, stage, refused, hook):
    rendered = stage.vmfit.hooks if hook == "pre-delete" else render(cluster)
    hooks = [item for item in rendered if hook in item["metadata"].get("annotations", {}).get("helm.sh/hook", "")]
    for item in hooks:
        api.apply(item)
    (job,) = [item for item in hooks if item["kind"] == "Job"]

    def run(status):
        done = cluster.run(VMFIT, *stage.vmfit.arguments_of(job))
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    refused.edit(sockets=1)  # KubeVirt then shows RestartRequired, and passes memory on all the same
    refused.wait_until(refused.pending)
    named = f"{refused.namespace}/db runs with 6Gi and asks for 2Gi, which vmfit has refused, because the guest uses 5Gi"
    eventually(lambda: named in run(1))
    assert named in cluster.vmfit("release-holds").stderr
    refused.edit("6Gi")
    assert run(0) == "No VM waits for a shrink.\n"
    for item in hooks:
        api.delete(item)


# Edits in the middle


def edited_twice(stage, namespace, **domain):
    """From 2Gi to 8Gi, and to 4Gi while the pod waits for the kubelet."""
    machine = stage.run(vm(namespace, **GUARANTEED, **domain))
    machine.kubelet, machine.report_lags = "Deferred", True
    machine.edit("8Gi")
    machine.reaches("GrowingPod")
    machine.wait_until(machine.growth)
    machine.edit("4Gi")
    return machine


lowers_a_limit = pytest.mark.skipif(ON_1_33, reason="Kubernetes 1.33 lowers no memory limit")


@pytest.mark.parametrize("shrink", [pytest.param(True, marks=lowers_a_limit), False], ids=["in-place", "by-migration"])
def test_a_smaller_size_in_the_middle_of_a_growth_ends_in_its_own_pod(stage, namespace, shrink):
    stage.install(shrink=shrink)
    machine = edited_twice(stage, namespace)
    machine.kubelet = None
    machine.has("4Gi", 2)
    assert machine.stayed() == shrink
    has_the_pod_of_a_new_vm(stage, machine, **with_own_resources("4Gi"))


def test_without_the_webhook_a_size_waits_until_kubevirt_would_count_it_right(stage, namespace):
    vmfit = stage.install(shrink=False)
    machine = stage.run(vm(namespace, **GUARANTEED))
    machine.report_lags = True
    machine.edit("4Gi")
    machine.is_resized_in_place("4Gi", 2)
    stage.spoil()
    vmfit.replicas[-1].process.kill()

    machine.edit("6Gi")
    machine.wait_until(lambda: "would not move with its guest" in f"{machine.vm()['status']} {machine.last_refusal}", timeout=20)
    machine.report_lags = False
    machine.wait_until_migrated()
    has_the_pod_of_a_new_vm(stage, machine, **with_own_resources("6Gi"))


@lowers_a_limit
def test_a_guest_that_cannot_migrate_is_never_given_a_size_that_was_taken_back(stage, namespace):
    stage.install()
    machine = edited_twice(stage, namespace, **WITH_GPU)
    machine.wait_until(lambda: machine.resize()["asked"]["guestBytes"] == 4 * GIB, timeout=20)
    machine.kubelet = None
    machine.is_resized_in_place("4Gi", 2)
    assert len(machine.launcher().calls()) == 1
    has_the_pod_of_a_new_vm(stage, machine, **with_own_resources("4Gi"), **WITH_GPU)


def test_a_limit_with_a_fraction_of_a_byte(stage, namespace):
    stage.install()
    machine = stage.run(vm(namespace, resources={"requests": {"memory": "2Gi"}, "limits": {"memory": "2.2Gi"}}))
    assert machine.compute()["limits.memory"] % 1
    machine.edit("4Gi")
    machine.is_resized_in_place("4Gi", 2)
    assert machine.growth()["limits.memory"] == pytest.approx(2 * GIB + 4 * MIB, abs=2)


@lowers_a_limit
@pytest.mark.parametrize("guest", ["2Gi", "4Gi"])
def test_the_room_that_a_failed_growth_left_in_the_pod_is_given_back(stage, namespace, guest):
    vmfit = stage.install(agents=False, agentSeconds=2)
    stage.spoil()
    machine = stage.run(vm(namespace, **GUARANTEED, **WITH_GPU))
    machine.edit("8Gi")
    machine.reaches("NeedsRestart", "AgentSilent")
    assert machine.growth()["limits.memory"] > 6 * GIB

    stage.host.start_agent(vmfit.manifests, "node-a", "--sample-interval=200ms")
    machine.edit(guest)
    machine.is_resized_in_place(guest, 2)
    has_the_pod_of_a_new_vm(stage, machine, **with_own_resources(guest), **WITH_GPU)
