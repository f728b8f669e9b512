"""`vmfit resize` against a cluster."""

import pytest
import yaml

from cluster.harness import ApiError, eventually
from cluster.harness.objects import GUARANTEED, WITH_GPU, condition, instancetype, resource, vm, vm_of_instancetype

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


@pytest.mark.parametrize("flags, words", [("--memory 6Gi", "the ResourceQuota quota has no room"),
                                          ("--memory 2049Mi", "not a multiple of 2Mi"), ("--sockets 9", "room for 8 sockets")])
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


def restart(api, machine):
    former = machine.instance()["metadata"]["uid"]
    api.delete(machine.pod())
    machine.wait_until(lambda: machine.instance()["metadata"]["uid"] != former and machine.is_running())


def test_a_sign_counts_from_what_the_guest_has(run, resize):
    machine = run()
    machine.edit(guest="64Gi")
    machine.wait_until(lambda: machine.pending() == {"RestartRequired"})
    done = resize(machine, "--memory +1Gi --sockets +1")
    assert done.returncode == 0, done.stdout + done.stderr
    assert machine.launcher().size() == (3 * GIB, 3)


@pytest.mark.parametrize("domain", [{"resources": {"limits": {"memory": "2Gi"}}}, GUARANTEED], ids=["limit", "guaranteed"])
def test_a_vm_is_not_grown_past_its_own_limit_unless_that_follows(api, namespace, run, resize, domain):
    machine = run(vm(namespace, **domain))
    before, quality = machine.vm()["spec"], machine.pod()["status"]["qosClass"]
    done = resize(machine, "--memory 4Gi --sockets 4")
    assert done.returncode == 1 and "--allow-restart" in done.stderr
    assert "resources.limits.memory from 2Gi to 4Gi" in " ".join(done.stdout.split())
    assert machine.vm()["spec"] == before

    assert resize(machine, "--memory 4Gi --sockets 4 --allow-restart").returncode == 0
    machine.wait_until(lambda: machine.pending() == {"RestartRequired"})
    assert machine.size() == (2 * GIB, 2)
    restart(api, machine)
    assert machine.size() == (4 * GIB, 4) and machine.pod()["status"]["qosClass"] == quality
    assert machine.compute()["limits.memory"] > 4 * GIB + 256 * MIB and machine.compute().get("limits.cpu", 4) == 4


def test_within_its_own_limit_a_vm_is_resized_twice_and_starts_right(api, namespace, run, resize):
    machine = run(vm(namespace, resources={"limits": {"memory": "5Gi"}}))
    for size in ("3Gi", "4Gi"):
        done = resize(machine, f"--memory {size}")
        assert done.returncode == 0, done.stdout + done.stderr
        machine.is_resized_in_place(size, 2)
    assert resize(machine, "--memory 6Gi").returncode == 1
    restart(api, machine)
    assert machine.size()[0] == 4 * GIB and machine.compute()["limits.memory"] > 4 * GIB + 256 * MIB
    assert resize(machine, "--memory 5Gi").returncode == 0 and machine.launcher().size()[0] == 5 * GIB


def test_a_stopped_vm_gets_its_resources_with_its_size(cluster, api, namespace, run):
    api.create(vm(namespace, **GUARANTEED))
    for size in ("4Gi", "1Gi"):
        done = cluster.vmfit("resize", "vm/db", "-n", namespace, "--memory", size)
        assert done.returncode == 0, done.stdout + done.stderr
        domain = api.get("VirtualMachine", "db", namespace)["spec"]["template"]["spec"]["domain"]
        assert domain["resources"] == dict.fromkeys(["requests", "limits"], {"cpu": "2", "memory": size})


def edit_of(**domain):
    return {"spec": {"template": {"spec": {"domain": domain}}}}


@pytest.mark.parametrize("domain, guest, field", [
    (GUARANTEED, "4Gi", "limits"), (GUARANTEED, "2176Mi", "limits"),
    ({"memory": {"guest": "2Gi", "hugepages": {"pageSize": "2Mi"}}, "resources": {"requests": {"memory": "2Gi"}}},
     "4Gi", "requests")],
    ids=["far", "just", "hugepages"])
def test_an_edit_past_the_limit_is_warned_of_and_refused_under_enforce(api, namespace, stage, run, domain, guest, field):
    machine, edit = api.create(vm(namespace, **domain)), edit_of(memory={"guest": guest})
    stage.vmfit.settle()
    [warning] = [each for each in api.patch(machine, edit, dry_run=True).warnings if "overhead-too-low" in each]
    assert f"resources.{field}.memory is 2Gi" in warning and f"resources.{field}.memory from 2Gi to {guest}" in warning

    api.apply(resource("v1", "Namespace", namespace, labels={"vmfit.io/enforce": "true"},
                       annotations={"vmfit.io/ignore": "node-too-small"}))  # the nodes have no hugepages
    with pytest.raises(ApiError, match=f"resources.{field}.memory is 2Gi"):
        eventually(lambda: not api.patch(machine, edit, dry_run=True))
    whole = edit_of(memory={"guest": guest}, resources={side: {"memory": guest} for side in domain["resources"]})
    assert "overhead-too-low" not in str(api.patch(machine, whole, dry_run=True).warnings)


@pytest.mark.parametrize("resources, edit, words", [
    ({"requests": {"memory": "2Gi"}}, {"memory": {"guest": "4Gi"}}, "resources.requests.memory from 2Gi to 4Gi"),
    ({"limits": {"cpu": "2"}}, {"cpu": {"sockets": 4}}, "resources.limits.cpu from 2 to 4")], ids=["request", "cpu"])
def test_an_edit_that_leaves_other_resources_behind_is_warned_of(api, namespace, run, resources, edit, words):
    [warning] = api.patch(api.create(vm(namespace, resources=resources)), edit_of(**edit), dry_run=True).warnings
    assert words in warning


@pytest.mark.parametrize("marks, manager, tool", [
    ({"annotations": {"argocd.argoproj.io/tracking-id": "shop:kubevirt.io/VirtualMachine:shop/db"}}, "test", "Argo CD"),
    ({"labels": {"app.kubernetes.io/instance": "shop"}}, "argocd-controller", "Argo CD"),
    ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, "kustomize-controller", "Flux"),
    ({"labels": {"helm.toolkit.fluxcd.io/name": "db"}}, "helm-controller", "Flux"),
    ({"labels": {"app.kubernetes.io/instance": "shop"}}, "helm", None),
    ({"annotations": {"argocd.argoproj.io/tracking-id": "shop:kubevirt.io/VirtualMachine:shop/cloned"}}, "test", None),
    ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"},
      "annotations": {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}}, "kustomize-controller", None)])
def test_a_vm_that_is_deployed_from_git_gets_a_patch_and_no_edit(cluster, api, namespace, run, marks, manager, tool):
    def resize(*flags):
        done = cluster.vmfit("resize", "vm/db", "-n", namespace, "--memory=4Gi", *flags)
        return done, api.get("VirtualMachine", "db", namespace)["spec"]["template"]["spec"]["domain"]["memory"]["guest"]

    item = vm(namespace)
    item["metadata"].update(marks)
    api.request("POST", api.path("VirtualMachine", namespace=namespace), item, fieldManager=manager)
    assert resize("--dry-run", "-o", "patch")[0].returncode == 0
    done, guest = resize()
    if tool:
        assert (done.returncode, guest) == (1, "2Gi") and f"{tool} manages this VM" in done.stdout
        assert yaml.safe_load(done.stdout.split("\n\n")[-1]) == edit_of(memory={"guest": "4Gi"})
        done, guest = resize("--force")
    assert (done.returncode, guest) == (0, "4Gi")


def test_a_vm_that_cannot_migrate_is_not_left_to_evict(namespace, stage, run, resize):
    stage.configure(update_methods=["LiveMigrate", "Evict"])
    machine = run(vm(namespace, **WITH_GPU))
    before = machine.vm()["spec"]
    done = resize(machine, "--sockets 4")
    assert done.returncode == 1 and "Evict" in done.stdout and machine.vm()["spec"] == before
    assert resize(machine, "--sockets 4 --force").returncode == 0 and machine.stayed()


def test_a_paused_vm_is_said_to_be_paused(stage, run, resize):
    machine = run()
    machine.launcher().behave(driver=False)
    stage.kubevirt.controller.patch(machine.instance(),
                                    [{"op": "add", "path": "/status/conditions/-", "value": condition("Paused")}])
    before = machine.vm()["spec"]
    done = resize(machine, "--memory 4Gi")
    assert done.returncode == 1 and "paused" in done.stdout and machine.vm()["spec"] == before
    machine.edit("4Gi")
    assert "takes the memory once it runs again" in machine.reaches("Failed", "GuestPaused")


def test_a_shrink_that_vmfit_checks_needs_no_force(api, run, resize):
    machine = run()
    assert resize(machine, "--memory +2Gi").returncode == 0
    assert not api.patch(machine.vm(), edit_of(memory={"guest": "3Gi"}), dry_run=True).warnings
    done = resize(machine, "--memory -1Gi")
    assert done.returncode == 0 and machine.launcher().size()[0] == 3 * GIB, done.stdout + done.stderr


def test_a_shrink_that_nothing_checks_needs_force(api, namespace, stage, resize):
    stage.install()
    machine = stage.run(vm(namespace))
    assert resize(machine, "--memory 4Gi").returncode == 0
    before = machine.vm()["spec"]
    # KubeVirt passes the memory on although fewer sockets take a restart.
    for flags in ("--memory 3Gi", "--memory 3Gi --sockets 1 --allow-restart"):
        done = resize(machine, flags)
        assert done.returncode == 1 and "--force" in done.stderr and machine.vm()["spec"] == before
    [warning] = api.patch(machine.vm(), edit_of(memory={"guest": "3Gi"}), dry_run=True).warnings
    assert "from 4Gi to 3Gi with no look at what it uses" in warning

    done = resize(machine, "--memory 3Gi --force")
    assert done.returncode == 0 and "Resized by migration" in done.stdout, done.stdout + done.stderr
