"""Resizes that succeed in place, and shrinking."""

import json
import time

import pytest

from cluster.harness import eventually
from cluster.harness.objects import GUARANTEED, WITH_GPU, amount, instancetype, policy, vm, vm_of_instancetype
from cluster.harness.process import ON_1_33

MIB, GIB = 1 << 20, 1 << 30
ROOMY = {"limits.cpu": "100", "limits.memory": "100Gi"}


@pytest.fixture
def vmfit(stage):
    return stage.install(shrink=True)


@pytest.fixture
def run(stage, vmfit, namespace):
    return lambda **domain: stage.run(vm(namespace, **domain))


def explained(cluster, machine):
    """What `vmfit explain` says of the VM's compute container, in the form of `RunningVm.compute`."""
    done = cluster.vmfit("explain", f"vm/{machine.name}", "-n", machine.namespace, "-o", "json")
    assert done.returncode == 0, done.stderr
    compute = next(each for each in json.loads(done.stdout)["items"][0]["containers"] if each["name"] == "compute")
    return {f"{side}.{name}": amount(f"{compute[side][key]}{unit}") for side in ("requests", "limits")
            for name, key, unit in [("cpu", "cpuMilli", "m"), ("memory", "memory", "")] if key in compute[side]}


def keeps_its_size_in_a_migration(machine):
    """The target is rendered afresh by KubeVirt, so this compares vmfit's pod with the one that KubeVirt would make."""
    resized = machine.compute()
    machine.migrate()
    machine.wait_until_migrated()
    assert machine.pod()["metadata"]["uid"] != machine.first_pod["metadata"]["uid"]
    assert machine.compute() == resized


@pytest.mark.parametrize("guest, sockets, growth", [
    ("4Gi", 2, {"requests.memory": 2 * GIB}),
    ("2Gi", 6, {"requests.memory": 32 * MIB, "requests.cpu": amount("400m")}),
    ("8Gi", 8, {"requests.memory": 6 * GIB + 48 * MIB, "requests.cpu": amount("600m")})], ids=["memory", "sockets", "both"])
def test_the_pod_grows_by_what_explain_says(cluster, run, guest, sockets, growth):
    machine = run()
    assert machine.compute() == explained(cluster, machine)
    machine.edit(guest, sockets)
    machine.is_resized_in_place(guest, sockets)
    assert machine.growth() == growth
    assert machine.compute() == explained(cluster, machine)


def test_another_instancetype(cluster, api, namespace, stage, vmfit):
    api.create(instancetype(namespace, "small", "2Gi", 2))
    api.create(instancetype(namespace, "large", "4Gi", 4))
    machine = stage.run(vm_of_instancetype(namespace, "small"))
    machine.patch({"spec": {"instancetype": {"name": "large"}}})
    machine.is_resized_in_place("4Gi", 4)
    assert machine.compute() == explained(cluster, machine)


def test_kubevirt_waits_for_as_long_as_it_takes_and_has_nothing_to_add(stage, run):
    updater_wakes = 7 if stage.kubevirt.real else 0.5
    machine = run()
    machine.kubelet = "Deferred"
    machine.edit("4Gi")
    machine.reaches("GrowingPod")
    time.sleep(updater_wakes)
    assert machine.hold() == "vmfit" and machine.stayed() and not machine.launcher().calls()

    machine.kubelet = None
    machine.is_resized_in_place("4Gi", 2)
    time.sleep(updater_wakes)
    assert machine.stayed() and not machine.pending()


def test_a_guest_grows_as_soon_as_its_cgroup_has_and_the_resize_ends_with_the_kubelets_report(stage, run):
    machine = run(**GUARANTEED)
    machine.kubelet = "Allocated"
    machine.edit("4Gi")
    eventually(lambda: any("\nvmfit_agent_open_orders 1\n" in agent.get("/metrics") for agent in stage.host.agents()))
    time.sleep(0.5)
    assert not machine.launcher().calls() and "status" not in machine.record()

    machine.kubelet = "Unreported"
    machine.wait_until(lambda: machine.record().get("status", {}).get("state") == "Done")
    assert machine.launcher().size()[0] == 4 * GIB and machine.hold() == "vmfit"
    machine.reaches("GrowingPod")

    machine.kubelet = None
    machine.is_resized_in_place("4Gi", 2)
    assert machine.record()["spec"]["lastSerial"] == 1


def test_a_guaranteed_pod_stays_guaranteed(run):
    machine = run(**GUARANTEED)
    for guest, sockets in [("3Gi", 2), ("4Gi", 4)]:
        machine.edit(guest, sockets)
        machine.is_resized_in_place(guest, sockets)
    memory, cpu = 2 * GIB + 2 * GIB // 512 + 16 * MIB, amount("200m")
    assert machine.growth() == pytest.approx(
        {"requests.memory": memory, "limits.memory": memory, "requests.cpu": cpu, "limits.cpu": cpu}, abs=0, rel=1e-8)
    assert machine.pod()["status"]["qosClass"] == "Guaranteed"
    keeps_its_size_in_a_migration(machine)


def test_the_limits_that_a_quota_brings_grow_too(cluster, namespace, run):
    cluster.set_quota(namespace, ROOMY)
    machine = run()
    machine.edit("6Gi", 4)
    machine.is_resized_in_place("6Gi", 4)
    memory = 4 * GIB + 16 * MIB
    assert machine.growth() == {"requests.memory": memory, "limits.memory": 2 * memory,
                                "requests.cpu": amount("200m"), "limits.cpu": 2}
    assert machine.compute() == explained(cluster, machine)
    keeps_its_size_in_a_migration(machine)


def test_a_quota_with_no_room_for_a_second_pod_is_enough(cluster, namespace, run):
    cluster.set_quota(namespace, {"requests.memory": "4500Mi"})
    machine = run()
    machine.edit("4Gi")
    machine.is_resized_in_place("4Gi", 2)


def test_the_clusters_overcommit_holds_for_the_new_memory(cluster, stage, run):
    stage.configure(developerConfiguration={"memoryOvercommit": 200})
    machine = run()
    machine.edit("4Gi")
    machine.is_resized_in_place("4Gi", 2)
    assert machine.growth() == {"requests.memory": GIB}
    assert machine.compute() == explained(cluster, machine)
    keeps_its_size_in_a_migration(machine)


def test_a_vm_that_requests_less_than_its_guest_gets_a_valid_pod(run):
    """Stock KubeVirt would raise the request above the limit, and fail to create the target."""
    machine = run(resources={"requests": {"memory": "1Gi"}, "limits": {"memory": "2Gi"}})
    machine.edit("4Gi")
    machine.is_resized_in_place("4Gi", 2)
    assert 4 * GIB < machine.compute()["limits.memory"] >= machine.compute()["requests.memory"]
    keeps_its_size_in_a_migration(machine)


@pytest.mark.parametrize("guest, sockets", [("2Gi", 4), ("4Gi", 2), ("4Gi", 4)], ids=["sockets", "memory", "both"])
def test_a_vm_that_cannot_migrate(cluster, run, guest, sockets):
    machine = run(**WITH_GPU)
    machine.edit(guest, sockets)
    machine.is_resized_in_place(guest, sockets)
    assert machine.compute() == explained(cluster, machine)


def test_the_instancetype_of_a_vm_that_cannot_migrate(api, namespace, stage, vmfit):
    api.create(instancetype(namespace, "small", "2Gi", 2))
    api.create(instancetype(namespace, "large", "4Gi", 2))
    item = vm_of_instancetype(namespace, "small")
    item["spec"]["template"]["spec"]["domain"] = WITH_GPU
    machine = stage.run(item)
    machine.patch({"spec": {"instancetype": {"name": "large"}}})
    machine.is_resized_in_place("4Gi", 2)


def test_events_and_metrics_tell_the_story(vmfit, run):
    def counted():
        return vmfit.controllers[-1].metric("vmfit_controller_resizes_total", outcome="Resized")

    machine, before = run(), counted()
    machine.edit("4Gi")
    machine.is_resized_in_place("4Gi", 2)
    eventually(lambda: counted() == before + 1)
    eventually(lambda: ("Normal", "Resized", "Resized in place: guest 2Gi to 4Gi.") in machine.events())
    assert ("Normal", "ResizeGrowingPod", "Resizing in place: guest 2Gi to 4Gi.") in machine.events()


# Overhead alone


def gets_overhead(machine, size):
    machine.wait_until(lambda: machine.growth() == {"requests.memory": size})
    machine.reaches("Resized")
    assert machine.stayed() and not machine.hold() and not machine.launcher().calls()
    assert machine.size() == (2 * GIB, 2)


def test_an_annotation_on_the_vmi_adds_overhead_that_survives_a_migration(api, run):
    machine = run()
    api.patch(machine.instance(), {"metadata": {"annotations": {"overhead.vmfit.io/backup": "256Mi"}}})
    gets_overhead(machine, 256 * MIB)
    keeps_its_size_in_a_migration(machine)

    api.patch(machine.instance(), {"metadata": {"annotations": {"overhead.vmfit.io/backup": "300Mi"}}})
    machine.wait_until(lambda: machine.growth() == {"requests.memory": 300 * MIB})


def test_an_annotation_on_the_vms_template_adds_overhead(run):
    machine = run()
    machine.patch({"spec": {"template": {"metadata": {"annotations": {"overhead.vmfit.io/backup": "256Mi"}}}}})
    gets_overhead(machine, 256 * MIB)


def test_a_raised_added_overhead_is_given_at_once(stage, run):
    if stage.kubevirt.series < (1, 8):
        pytest.skip("this release has no reservedOverhead")
    stage.configure(gates=["ReservedOverheadMemlock"])
    machine = run(memory={"guest": "2Gi", "reservedOverhead": {"addedOverhead": "100Mi"}})
    machine.edit(memory={"reservedOverhead": {"addedOverhead": "356Mi"}})
    gets_overhead(machine, 256 * MIB)
    keeps_its_size_in_a_migration(machine)


def test_a_changed_policy_reaches_running_vms_when_the_administrator_says_so(api, vmfit, run, temporary):
    rule = temporary(policy("backup", memory={"perVM": "100Mi"}))
    machine = run()
    api.patch(rule, {"spec": {"memory": {"perVM": "356Mi"}}})
    vmfit.settle()
    machine.edit("3Gi")
    machine.is_resized_in_place("3Gi", 2)
    assert machine.growth() == {"requests.memory": GIB}

    api.patch(rule, {"metadata": {"annotations": {"vmfit.io/apply-to-running": "true"}}})
    machine.wait_until(lambda: machine.growth() == {"requests.memory": GIB + 256 * MIB})
    machine.is_resized_in_place("3Gi", 2)
    keeps_its_size_in_a_migration(machine)


def test_a_policys_share_grows_with_the_vm(cluster, run, temporary):
    temporary(policy("per-vcpu", memory={"perVCPU": "50Mi"}))
    machine = run()
    machine.edit(sockets=4)
    machine.is_resized_in_place("2Gi", 4)
    assert machine.growth()["requests.memory"] == 2 * (50 + 8) * MIB
    assert machine.compute() == explained(cluster, machine)
    keeps_its_size_in_a_migration(machine)


def test_a_policys_device_brings_its_overhead_and_takes_it_away(stage, run, temporary):
    stage.configure(network={"binding": {"fast": {}}})
    temporary(policy("fast", devices={"bindingPlugin": "fast"}, memory={"perDevice": "256Mi"}))
    machine = run()
    spec = machine.instance()["spec"]

    def plug(interfaces, networks):
        """The write by which virt-controller passes on an interface."""
        stage.kubevirt.controller.patch(machine.instance(), {"spec": {
            "networks": spec.get("networks", []) + networks,
            "domain": {"devices": {"interfaces": spec["domain"]["devices"].get("interfaces", []) + interfaces}}}})

    plug([{"name": "second", "binding": {"name": "fast"}}], [{"name": "second", "multus": {"networkName": "second"}}])
    machine.wait_until(lambda: machine.growth() == {"requests.memory": 256 * MIB})
    plug([], [])
    machine.wait_until(lambda: machine.growth() == {})


# Shrinking


@pytest.fixture
def grown(run):
    machine = run(**GUARANTEED)
    machine.edit("4Gi")
    machine.is_resized_in_place("4Gi", 2)
    return machine


def keeps_its_former_size(machine, compute, reason):
    message = machine.reaches("Failed", reason)
    machine.has("4Gi", 2)
    assert machine.compute() == compute and machine.stayed()
    return message


def shrinks(machine, compute):
    """Or is given its memory back, where its limit cannot follow."""
    if ON_1_33:
        assert "cannot be decreased" in keeps_its_former_size(machine, compute, "PodResizeRefused")
    else:
        machine.is_resized_in_place("2Gi", 2)
        assert machine.growth() == {}


def test_a_guest_gives_memory_back_and_the_pod_follows(grown):
    compute = grown.compute()
    grown.edit("2Gi")
    shrinks(grown, compute)


def test_a_guest_is_not_asked_for_memory_that_it_uses_until_the_owner_tries_again(vmfit, grown):
    def unmet():
        return vmfit.controllers[-1].metric("vmfit_controller_unmet_shrinks")

    compute, calls = grown.compute(), grown.launcher().calls()
    grown.launcher().behave(used=3 * GIB)
    grown.edit("2Gi")
    assert "the guest uses 3Gi" in keeps_its_former_size(grown, compute, "GuestUsesMemory")
    assert grown.launcher().calls() == calls
    eventually(lambda: unmet() == 1)

    grown.launcher().behave(used=GIB)
    grown.patch({"metadata": {"annotations": {"vmfit.io/retry": "1"}}})
    shrinks(grown, compute)
    eventually(lambda: unmet() == (1 if ON_1_33 else 0))


def test_a_limit_is_not_lowered_onto_what_the_pod_uses(stage, grown):
    compute = grown.compute()
    stage.host.charge(grown.pod(), GIB)
    grown.edit("2Gi")
    keeps_its_former_size(grown, compute, "OverheadTooLarge")
