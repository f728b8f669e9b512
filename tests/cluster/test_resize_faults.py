"""What happens in the middle of a resize, and what a tenant may try."""

import json
import signal

import pytest

from cluster.harness import VMFIT, ApiError, eventually
from cluster.harness.install import render
from cluster.harness.objects import GUARANTEED, WITH_GPU, resource, vm
from cluster.harness.virt_controller import HOLD

GIB = 1 << 30
RBAC = "rbac.authorization.k8s.io"
PHASES = ["GrowingPod", "ChangingGuest"]
COMMIT = json.dumps({"version": 1, "guestBytes": 4 * GIB, "sockets": 2, "adopt": True})


@pytest.fixture
def vmfit(stage):
    return stage.install()


@pytest.fixture
def stuck(stage, vmfit, namespace):
    """A VM on its way from 2Gi to 4Gi, which stays in this phase until `release`."""
    def start(phase, **domain):
        machine = stage.run(vm(namespace, **{**GUARANTEED, **domain}))
        if phase == "GrowingPod":
            machine.kubelet = "Deferred"
        else:
            machine.launcher().behave(driver=False)
        machine.edit("4Gi")
        machine.reaches(phase)
        machine.wait_until(machine.growth if phase == "GrowingPod" else machine.launcher().calls)
        return machine

    return start


def terminate(replica):
    replica.process.signal(signal.SIGTERM)
    assert replica.process.wait() == 0


def release(machine):
    machine.kubelet = None
    machine.launcher().behave(driver=True)


@pytest.mark.parametrize("phase, domain", [("GrowingPod", {}), ("ChangingGuest", {}), ("ChangingGuest", WITH_GPU)],
                         ids=[*PHASES, "passthrough"])
def test_a_second_edit_follows_the_first(stuck, phase, domain):
    machine = stuck(phase, **domain)
    machine.edit("6Gi", 4)
    release(machine)
    machine.is_resized_in_place("6Gi", 4)
    assert 4 * GIB < machine.growth()["limits.memory"] < 4.1 * GIB


@pytest.mark.parametrize("phase", PHASES)
def test_a_migration_takes_the_resize_over(stuck, phase):
    machine = stuck(phase)
    machine.migration_stalls = True
    machine.migrate()
    machine.reaches("Paused")
    machine.wait_until(lambda: not machine.hold())
    assert "order" not in machine.record()["spec"]

    machine.migration_stalls = False
    machine.wait_until_migrated()
    machine.has("4Gi", 2)
    machine.reaches("HandedOver", "Migrated")

    machine.kubelet = None
    machine.edit("5Gi")
    machine.has("5Gi", 2)
    machine.reaches("Resized")
    assert len(machine.migrations()) == 1


@pytest.mark.parametrize("phase", PHASES)
def test_an_evicted_vm_starts_again_with_the_new_size(api, stuck, phase):
    machine = stuck(phase, resources={})  # a limit in the template would still be that of the former size
    former, name = machine.instance()["metadata"]["uid"], machine.pod()["metadata"]["name"]
    api.request("POST", api.path("Pod", name, machine.namespace) + "/eviction", resource("policy/v1", "Eviction", name))
    machine.wait_until(lambda: machine.instance()["metadata"]["uid"] != former and machine.is_running())
    machine.has("4Gi", 2)

    machine.kubelet = None
    machine.edit("5Gi")
    machine.has("5Gi", 2)
    machine.reaches("Resized")
    assert not machine.migrations()


def test_a_deleted_vm_leaves_nothing_behind(stage, vmfit, stuck):
    machine = stuck("ChangingGuest")
    stage.clear()
    eventually(lambda: not machine.record(), timeout=90)  # the garbage collector learns of new kinds twice a minute
    eventually(lambda: vmfit.controllers[-1].series("vmfit_controller_resizes_in_progress") == [({}, 0)])


@pytest.fixture
def tenant(api, namespace):
    """Has what Kubernetes and the chart give the administrator of a namespace, and may write VMs and VMIs."""
    api.create(resource(f"{RBAC}/v1", "Role", "vms", namespace,
                        rules=[{"apiGroups": ["kubevirt.io"], "resources": ["*"], "verbs": ["*"]}]))
    for kind, name in [("Role", "vms"), ("ClusterRole", "admin")]:
        api.create(resource(f"{RBAC}/v1", "RoleBinding", name, namespace, subjects=[{"kind": "User", "name": "tenant"}],
                            roleRef={"apiGroup": RBAC, "kind": kind, "name": name}))
    client = api.impersonating("tenant")
    eventually(lambda: client.list("VirtualMachine", namespace) + client.list("Pod", namespace) == [], ignoring=[ApiError])
    return client


def annotate(client, machine, annotations):
    return client.patch(machine.instance(), {"metadata": {"annotations": annotations}})["metadata"].get("annotations", {})


def test_a_tenants_commit_records_nothing(tenant, stuck):
    machine = stuck("GrowingPod")
    assert "vmfit.io/commit" not in annotate(tenant, machine, {"vmfit.io/commit": COMMIT})
    assert annotate(tenant, machine, {HOLD: "vmfit-adopt"})[HOLD] == "vmfit"
    assert machine.size() == (2 * GIB, 2) and machine.pending() == {"HotMemoryChange"}
    release(machine)
    machine.is_resized_in_place("4Gi", 2)


def test_a_tenant_cannot_put_vmfits_marks_on_a_vmi(tenant, stage, vmfit, namespace):
    marks = {"vmfit.io/commit": COMMIT, HOLD: "vmfit-adopt"}
    item = vm(namespace)
    item["spec"]["template"]["metadata"] = {"annotations": marks}
    machine = stage.run(item)
    assert not set(marks) & set(machine.instance()["metadata"].get("annotations", {}))
    assert not set(marks) & set(annotate(tenant, machine, marks))
    machine.has("2Gi", 2)
    assert machine.growth() == {} and not machine.record()


def test_a_tenant_cannot_write_an_instance_record(tenant, stuck):
    machine = stuck("ChangingGuest")
    record = machine.record()
    done = {"status": {"serial": record["spec"]["order"]["serial"], "state": "Done"}}
    for write in [lambda: tenant.patch(record, {"spec": {"order": {"guestBytes": 8 * GIB}}}),
                  lambda: tenant.patch(record, done, "status"),
                  lambda: tenant.create({**record, "metadata": {"name": "other", "namespace": machine.namespace}}),
                  lambda: tenant.delete(record)]:
        with pytest.raises(ApiError, match="forbidden"):
            write()


def test_an_owner_who_takes_the_hold_away_gets_kubevirts_migration(tenant, stuck):
    machine = stuck("GrowingPod")
    annotate(tenant, machine, {HOLD: None})
    machine.is_handed_over("NotHeld", "4Gi", 2)


def test_the_second_replica_finishes_what_a_killed_leader_began(vmfit, stuck):
    first, leader = vmfit.controllers[-1], vmfit.leader()
    second = vmfit.start_controller().wait_until_ready()
    machines = [stuck(phase, name=phase.lower()) for phase in PHASES]
    assert vmfit.leader() == leader and [each.metric("vmfit_controller_leader") for each in (first, second)] == [1, 0]

    first.process.kill()
    eventually(lambda: second.metric("vmfit_controller_leader"), timeout=60)
    assert vmfit.leader() != leader and second.metric("vmfit_controller_held_instances") == 2
    for machine in machines:
        release(machine)
        machine.is_resized_in_place("4Gi", 2)
        assert len(machine.launcher().calls()) == 1


def test_a_controller_that_is_replaced_gives_the_lease_up_and_the_next_goes_on(vmfit, stuck):
    machine = stuck("GrowingPod")
    terminate(vmfit.controllers[-1])
    assert not vmfit.leader()
    release(machine)
    vmfit.start_controller()
    machine.is_resized_in_place("4Gi", 2)


def test_without_a_leader_the_webhook_takes_no_hold_and_drops_those_it_meets(api, stage, vmfit, namespace, stuck):
    held, later = stuck("GrowingPod"), stage.run(vm(namespace, "later"))
    stage.spoil()
    terminate(vmfit.controllers[-1])
    terminate(vmfit.replicas[-1])  # a new webhook need not wait for the last renewal to run out
    vmfit.start_replica(port=vmfit.port).wait_until_ready()
    vmfit.wait_until_called()

    later.edit("4Gi")
    assert HOLD not in annotate(api, held, {"overhead.vmfit.io/backup": "2Mi"})
    for machine in (held, later):
        machine.wait_until_migrated()
        assert machine.size() == (4 * GIB, 2) and not machine.hold()


def test_scaled_to_zero_the_holds_are_released_by_one_command(cluster, api, stage, vmfit, namespace, stuck):
    machine, other = stuck("GrowingPod"), stage.run(vm(namespace, "other"))
    api.patch(other.instance(), {"metadata": {"annotations": {HOLD: "somebody-else"}}})
    stage.spoil()
    for replica in vmfit.controllers + vmfit.replicas:
        replica.process.kill()
    assert machine.hold() == "vmfit"

    done = cluster.vmfit("release-holds")
    assert done.returncode == 0 and f"{namespace}/db" in done.stdout, done.stderr
    assert not machine.hold() and other.hold() == "somebody-else"
    machine.wait_until_migrated()
    assert machine.size() == (4 * GIB, 2) and not machine.pending()


@pytest.mark.parametrize("hook", ["post-delete", "post-upgrade"])
def test_uninstalling_or_switching_off_releases_the_holds(cluster, api, stage, vmfit, stuck, hook):
    """The chart is rendered without a cluster, as Argo CD renders it."""
    machine = stuck("ChangingGuest")
    stage.uninstall()
    assert machine.hold() == "vmfit"

    rendered = vmfit.hooks if hook == "post-delete" else render(cluster)
    hooks = [item for item in rendered if hook in item["metadata"].get("annotations", {}).get("helm.sh/hook", "")]
    for item in hooks:
        api.apply(item)
    (job,) = [item for item in hooks if item["kind"] == "Job"]
    eventually(lambda: cluster.run(VMFIT, *vmfit.arguments_of(job)).returncode == 0)
    for item in hooks:
        api.delete(item)
    assert not machine.hold()
    machine.wait_until_migrated()
    assert machine.size() == (4 * GIB, 2) and not machine.pending()
