"""KubeVirt without vmfit. These hold for the stand-ins and for the real programs, and so keep the two alike."""

import json

import pytest

from cluster.harness import ApiError, Nodes, eventually
from cluster.harness.launcher_pod import launcher_of
from cluster.harness.objects import (DEDICATED, GPUS_PERMITTED, GUARANTEED, HUGEPAGES, WITH_GPU, amount, instancetype,
                                     resources_of, vm, vm_of_instancetype)
from cluster.harness.virt_controller import HOLD

GIB = 1 << 30


@pytest.fixture(scope="module")
def nodes(cluster, shared_kubevirt):
    with Nodes(cluster, shared_kubevirt) as running:
        yield running


@pytest.fixture
def run(nodes, kubevirt):
    kubevirt.configure(update_methods=["LiveMigrate"], **GPUS_PERMITTED)
    started = []
    yield lambda item, **options: started.append(nodes.run(item, **options)) or started[-1]
    for machine in started:
        nodes.remove(machine)


@pytest.mark.parametrize("domain, limited", [
    (GUARANTEED, []), (WITH_GPU, []), ({}, ["cpu", "memory"]), ({"resources": {"requests": {"memory": "1Gi"}}}, []),
    (HUGEPAGES, []), (DEDICATED, [])],
    ids=["guaranteed", "gpu", "quota", "overcommitted", "hugepages", "dedicated"])
def test_the_stand_in_renders_the_real_launcher(cluster, namespace, kubevirt, run, domain, limited):
    if not kubevirt.real:
        pytest.skip("needs the real virt-controller to compare with")
    if limited:
        cluster.set_quota(namespace, {"limits.cpu": "100", "limits.memory": "100Gi"})
    machine = run(vm(namespace, **domain))
    rendered = resources_of(launcher_of(machine.instance(), limited), "compute")
    assert machine.compute() == {f"{side}.{name}": amount(values[name]) for side, values in rendered.items()
                                 for name in ("cpu", "memory") if name in values}


def test_a_hold_keeps_back_the_migration_that_finishes_a_hotplug(api, namespace, run):
    machine = run(vm(namespace, **GUARANTEED))
    source = machine.pod()
    api.patch(machine.instance(), {"metadata": {"annotations": {HOLD: "test"}}})

    machine.edit(guest="4Gi", sockets=4)
    machine.wait_until(lambda: machine.pending() == {"HotMemoryChange", "HotVCPUChange"})
    moved = {"cpu": "2200m", "memory": "4Gi"}
    assert machine.instance()["spec"]["domain"]["resources"] == {"requests": moved, "limits": moved}
    assert machine.size() == (2 * GIB, 2) and not machine.migrations()

    api.patch(machine.instance(), {"metadata": {"annotations": {HOLD: None}}})
    machine.wait_until_migrated()
    assert machine.migrations()[0]["metadata"]["name"].startswith("kubevirt-workload-update-")
    assert machine.size() == (4 * GIB, 4) and not machine.pending()
    assert machine.pod()["metadata"]["uid"] != source["metadata"]["uid"]
    assert machine.compute()["limits.cpu"] == amount("2200m")


def test_another_instancetype_is_hotplugged(api, namespace, run):
    api.create(instancetype(namespace, "small", "2Gi", 2))
    api.create(instancetype(namespace, "large", "4Gi", 4))
    machine = run(vm_of_instancetype(namespace, "small"))
    machine.patch({"spec": {"instancetype": {"name": "large"}}})
    machine.wait_until(lambda: machine.size() == (4 * GIB, 4))


@pytest.mark.parametrize("domain, edit", [(WITH_GPU, {"guest": "4Gi"}), ({}, {"guest": "1Gi"}), ({}, {"guest": "9Gi"}),
                                          ({}, {"sockets": 1})], ids=["gpu", "below-boot", "above-max", "fewer-sockets"])
def test_what_cannot_be_hotplugged_needs_a_restart_until_it_is_undone(namespace, run, domain, edit):
    machine = run(vm(namespace, **domain))
    before = machine.instance()["spec"]
    machine.edit(**edit)
    machine.wait_until(lambda: machine.pending() == {"RestartRequired"})
    assert machine.instance()["spec"] == before

    machine.edit(guest="2Gi", sockets=2)
    machine.wait_until(lambda: not machine.pending())


def test_only_kubevirt_changes_the_status_or_the_spec_of_a_vmi(api, namespace, run):
    instance = run(vm(namespace)).instance()
    forged = {"status": {"memory": {"guestRequested": "4Gi"}}}
    eventually(lambda: api.patch(instance, forged, dry_run=True)["status"]["memory"]["guestRequested"] == "2Gi")
    with pytest.raises(ApiError, match="update of VMI object is restricted"):
        eventually(lambda: not api.patch(instance, {"spec": {"domain": {"memory": {"guest": "4Gi"}}}}, dry_run=True))


def test_a_vm_whose_pod_is_deleted_starts_again(api, namespace, run):
    machine = run(vm(namespace))
    former = machine.instance()["metadata"]["uid"]
    api.delete(machine.pod())
    machine.wait_until(lambda: machine.instance()["metadata"]["uid"] != former and machine.is_running())


@pytest.mark.parametrize("memory, refused", [
    ({"guest": "2Gi", "maxGuest": "8Gi"}, False), ({"guest": "512Mi", "maxGuest": "2Gi"}, True),
    ({"guest": "2049Mi", "maxGuest": "8Gi"}, True), ({"guest": "2Gi", "maxGuest": "8193Mi"}, True),
    ({"guest": "4Gi", "maxGuest": "2Gi"}, True)], ids=["fine", "small", "odd-guest", "odd-max", "above-max"])
def test_check_says_which_max_guest_virt_api_refuses(cluster, api, namespace, kubevirt, memory, refused):
    if not kubevirt.real:
        pytest.skip("needs the real virt-api")
    machine = vm(namespace, memory=memory)
    findings = json.loads(cluster.vmfit("check", "-f", "-", "-o", "json", stdin=json.dumps(machine)).stdout)["findings"]
    assert any(each["rule"] == "vm-refused" for each in findings) == refused
    assert bool(api.refusal(machine)) == refused
