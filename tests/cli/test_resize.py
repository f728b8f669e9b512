"""`vmfit resize --dry-run` on files."""
import pytest
import yaml

from cli.manifests import container, gpus, installation, kubevirt, limit_range, quota, typed_vm, vm

LIMITED = {"requests": {"memory": "4Gi"}, "limits": {"memory": "4Gi"}}


@pytest.fixture
def forecast(vmfit):
    return lambda objects, flags: vmfit.on("resize", [kubevirt(), *objects], ["--dry-run", *flags.split()])


def test_the_pod_grows_to_what_explain_says_of_the_new_size(vmfit, forecast):
    answer = forecast([vm(cpu={"sockets": 2}, resources=LIMITED)], "--memory 8Gi --sockets 4").json
    larger = {"requests": {"memory": "8Gi"}, "limits": {"memory": "8Gi"}}
    compute = container(vmfit.explain(kubevirt(), vm(guest="8Gi", cpu={"sockets": 4}, resources=larger)).item)
    assert answer["route"] == "in-place"
    assert answer["to"]["compute"] == {"requests": {"cpuMilli": 400, "memory": compute["requests"]["memory"]},
                                       "limits": {"memory": compute["limits"]["memory"]}}
    [warning] = answer["warnings"]
    assert "limits.memory stays at 4Gi" in warning and warning.endswith("raise it and requests.memory to 8Gi.")


@pytest.mark.parametrize("objects, flags, route, reason, status", [
    ([vm()], "--memory 4Gi", "nothing", "", 0),
    ([vm()], "--overhead 256Mi", "in-place", "", 0),
    ([vm(cpu={"sockets": 1}, devices=gpus())], "--sockets 2", "in-place", "", 0),
    ([vm()], "--sockets 2", "restart", "RestartRequired", 1),
    ([vm(), kubevirt(developer={"memoryOvercommit": 200}), limit_range(default={"memory": "6Gi"})], "--memory 8Gi",
     "migration", "LimitTooLow", 0),
    ([vm(devices=gpus()), installation(in_place="overhead,guest,vfio-memory")], "--memory 8Gi", "in-place", "", 0),
    ([typed_vm("u1.medium")], "--instancetype u1.large", "in-place", "", 0),
    ([vm(), quota({"requests.memory": "9Gi"})], "--memory 8Gi", "in-place", "", 0),
    ([vm(), installation()], "--memory 8Gi", "migration", "NotEnabled", 0),
    ([vm(), installation()], "--memory 8Gi --in-place-only", "migration", "NotEnabled", 1),
    ([vm()], "--memory 8Gi --kubevirt-version main", "migration", "UntestedRelease", 0),
    ([vm(memory={"hugepages": {"pageSize": "2Mi"}})], "--memory 8Gi", "migration", "Hugepages", 0),
    ([vm(cpu={"sockets": 2, "dedicatedCpuPlacement": True})], "--sockets 4", "migration", "DedicatedCpus", 0),
    ([vm(devices=gpus())], "--memory 8Gi", "restart", "VfioMemory", 1),
    ([vm()], "--memory 32Gi", "restart", "AboveMaxGuest", 1),
    ([vm()], "--memory 32Gi --allow-restart", "restart", "AboveMaxGuest", 0),
    ([vm()], "--memory 2Gi", "restart", "BelowBootSize", 1),
    ([vm(cpu={"sockets": 2})], "--sockets 1", "restart", "FewerSockets", 1),
    ([vm(), installation()], "--overhead 256Mi", "restart", "NotEnabled", 1),
    ([vm()], "--memory 5121Mi", "never", "Misaligned", 1),
    ([vm(), quota({"requests.memory": "8Gi"})], "--memory 8Gi", "never", "Quota", 1),
    ([vm(), quota({"requests.memory": "9Gi"}), installation()], "--memory 8Gi", "never", "Quota", 1),
    ([vm(resources=LIMITED), limit_range(max={"memory": "6Gi"})], "--memory 8Gi", "never", "LimitRange", 1),
    ([vm(), installation(in_place="overhead", tenant_overhead="1Gi")], "--overhead 2Gi", "never", "Refused", 1),
    ([vm()], "--overhead 1Pi", "never", "OverheadRefused", 1),
    ([typed_vm("u1.medium")], "--memory 8Gi", "never", "HasInstancetype", 1),
])
def test_it_says_what_a_change_takes(forecast, objects, flags, route, reason, status):
    outcome = forecast(objects, flags)
    assert (outcome.json["route"], outcome.json["reason"], outcome.status) == (route, reason, status)
    assert ("patch" in outcome.json) == (route != "never")


def test_a_migration_comes_with_what_check_knows_of_its_lock_limit(vmfit):
    outcome = vmfit("resize", "-f", "tests/data/field/sriov-memory-hotplug.yaml", "--memory=2Gi", "--dry-run", "-o", "json")
    assert outcome.json["route"] == "migration"
    assert "lock" in outcome.json["warnings"][0]


def test_a_size_at_which_the_vm_could_not_migrate_is_warned_of(forecast):
    objects = [vm(template={"evictionStrategy": "LiveMigrate"}), quota({"requests.memory": "12Gi"})]
    assert forecast(objects, "--memory 5Gi").json["warnings"] == []
    [warning] = forecast(objects, "--memory 8Gi").json["warnings"]
    assert "would no longer migrate: the ResourceQuota" in warning


def test_a_quotas_status_is_taken_to_grow_with_the_vm(forecast):
    running = vm(template={"evictionStrategy": "LiveMigrate"}, status={"ready": True})
    budget = {**quota({"requests.memory": "12Gi"}), "status": {"used": {"requests.memory": "4400Mi"}}}
    assert forecast([running, budget], "--memory 5Gi").json["warnings"] == []
    assert "would no longer migrate" in forecast([running, budget], "--memory 6Gi").json["warnings"][0]


def test_the_limit_that_it_advises_passes_check(vmfit, forecast):
    [warning] = forecast([vm(guest="8Gi", resources={"limits": {"memory": "9Gi"}})], "--memory 32Gi").json["warnings"]
    advised = warning.split()[-1].rstrip(".")
    assert vmfit.on("check", [kubevirt(), vm(guest="32Gi", resources={"limits": {"memory": advised}})],
                    ["--fail-on", "warning"]).status == 0


def test_a_request_that_stays_behind_is_warned_of(forecast):
    [warning] = forecast([vm(resources={"requests": {"memory": "4Gi"}})], "--memory 8Gi").json["warnings"]
    assert "requests.memory stays at 4Gi" in warning


def test_the_patch_alone_goes_to_standard_output(vmfit):
    outcome = vmfit("resize", "-f", "examples/db.yaml", "--memory=32Gi", "--overhead=1Gi", "--dry-run", "-o", "patch")
    assert yaml.safe_load(outcome.out) == {"spec": {"template": {
        "metadata": {"annotations": {"overhead.vmfit.io/resize": "1Gi"}}, "spec": {"domain": {"memory": {"guest": "32Gi"}}}}}}
    assert "In place" in outcome.err


@pytest.mark.parametrize("arguments, complaint", [
    ("-f examples/db.yaml --dry-run", "say what to change"),
    ("-f examples/db.yaml --memory 32Gi", "-f needs --dry-run"),
    ("-f examples --memory 32Gi --dry-run", "name one"),
    ("--memory 32Gi", "name a VM"),
    ("vm/db --memory 16384", "did you mean 16384Mi?"),
    ("vm/db --memory 0", "more than 0"),
    ("vm/db --memory 16GB", "--memory"),
    ("vm/db --sockets 0", "from 1 to 65535"),
    ("vm/db --sockets 99999999999", "from 1 to 65535"),
])
def test_bad_usage_is_named(vmfit, arguments, complaint):
    outcome = vmfit("resize", *arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert complaint in outcome.err


def test_a_misspelt_instancetype_is_bad_usage(forecast):
    outcome = forecast([typed_vm("u1.medium")], "--instancetype u1.lrge")
    assert (outcome.status, outcome.out) == (2, "") and "did you mean u1.large?" in outcome.err
