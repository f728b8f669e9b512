"""`vmfit resize --dry-run` on files."""
import pytest
import yaml

from cli.manifests import (GI, MI, MIGRATES, VDPA_PLUGIN, container, gpus, installation, kubevirt, limit_range, node,
                           quota, resource, running_on, typed_vm, vdpa, vm, worker)

LIMITED = {"requests": {"memory": "4Gi"}, "limits": {"memory": "4Gi"}}
ROOMY = {"requests": {"memory": "8Gi"}, "limits": {"memory": "8Gi"}}
NOT_IN_PLACE = installation()


def both(**amounts):
    return {"requests": amounts, "limits": amounts}


def evicting(*methods):
    item = kubevirt()
    item["spec"]["workloadUpdateStrategy"]["workloadUpdateMethods"] = [*methods, "Evict"]
    return item


def grown(memory=None, **status):
    """A VM that started at 4Gi and has 8Gi now, and its VMI."""
    owner = {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine", "name": "vm", "uid": "1", "controller": True}
    instance = vm(guest="8Gi", cpu={"sockets": 2, "maxSockets": 4}, memory={"maxGuest": "16Gi"})["spec"]["template"]["spec"]
    sizes = {"guestAtBoot": "4Gi", "guestCurrent": "8Gi", "guestRequested": "8Gi", **(memory or {})}
    return [vm(guest="8Gi", cpu={"sockets": 2}, status={"ready": True, "printableStatus": "Running"}),
            resource("kubevirt.io/v1", "VirtualMachineInstance", "vm", "tenant", {"ownerReferences": [owner]},
                     spec=instance, status={"phase": "Running", "memory": sizes, **status})]


def merged(item, patch):
    return {**item, **{key: merged(item.get(key, {}), value) if isinstance(value, dict) else value
                       for key, value in patch.items()}}


@pytest.fixture
def forecast(vmfit):
    return lambda objects, flags: vmfit.on("resize", [kubevirt(), *objects], ["--dry-run", *flags.split()])


@pytest.mark.parametrize("release, stays", [("1.6.3", True), ("1.6.4", False), ("1.7.0", True), ("1.7.1", False)])
def test_where_restart_required_never_clears_it_is_announced_and_then_stops_sockets(forecast, release, stays):
    machine = vm(devices=gpus(), cpu={"sockets": 2})
    grown = forecast([machine], f"--memory 8Gi --kubevirt-version {release}").json
    assert (grown["route"], "RestartRequired" in "".join(grown["warnings"])) == ("in-place", stays)

    machine["status"] = {"conditions": [{"type": "RestartRequired", "status": "True", "message": "memory updated"}]}
    assert forecast([machine], f"--memory 8Gi --kubevirt-version {release}").json["route"] == "in-place"
    assert forecast([machine], f"--sockets 4 --kubevirt-version {release}").json["route"] == ("restart" if stays else "in-place")


def test_the_pod_grows_to_what_explain_says_of_the_new_size(vmfit, forecast):
    answer = forecast([vm(cpu={"sockets": 2})], "--memory 8Gi --sockets 4").json
    compute = container(vmfit.explain(kubevirt(), vm(guest="8Gi", cpu={"sockets": 4})).item)
    assert (answer["route"], answer["warnings"]) == ("in-place", [])
    assert answer["to"]["compute"] == {"requests": {"cpuMilli": 400, "memory": compute["requests"]["memory"]}, "limits": {}}


@pytest.mark.parametrize("objects, flags, route, reason, status", [
    ([vm()], "--memory 4Gi", "nothing", "", 0),
    ([vm()], "--overhead 256Mi", "in-place", "", 0),
    ([vm(cpu={"sockets": 1}, devices=gpus())], "--sockets 2", "in-place", "", 0),
    ([vm()], "--sockets 2", "restart", "RestartRequired", 1),
    ([vm(), kubevirt(developer={"memoryOvercommit": 200}), limit_range(default={"memory": "6Gi"})], "--memory 8Gi",
     "never", "LimitTooLow", 1),
    ([vm(cpu={"sockets": 2}), limit_range(default={"cpu": "2", "memory": "9Gi"})], "--sockets 4", "never", "LimitTooLow", 1),
    ([vm(), limit_range(default={"memory": "6Gi"})], "--memory 8Gi", "never", "LimitTooLow", 1),
    ([vm(resources={"overcommitGuestOverhead": True})], "--memory 8Gi --kubevirt-version 1.6.0", "in-place", "", 0),
    ([vm(resources={"overcommitGuestOverhead": True}), NOT_IN_PLACE], "--memory 8Gi --kubevirt-version 1.6.0",
     "never", "OvercommittedTarget", 1),
    ([vm(), limit_range(default={"memory": "9Gi"})], "--memory 8Gi", "in-place", "", 0),
    ([vm(resources={"limits": {"memory": "9Gi"}})], "--memory 8Gi", "in-place", "", 0),
    ([vm(cpu={"sockets": 2}, resources={"limits": {"cpu": "4"}})], "--sockets 4", "in-place", "", 0),
    ([vm(cpu={"sockets": 2}, resources={"requests": {"cpu": "500m"}})], "--sockets 4", "in-place", "", 0),
    ([vm(cpu={"sockets": 2}, resources=LIMITED)], "--sockets 4", "in-place", "", 0),
    ([vm(resources=LIMITED)], "--overhead 256Mi", "in-place", "", 0),
    ([vm(cpu={"features": [{"name": "pcid"}]})], "--sockets 2", "in-place", "", 0),
    ([vm(cpu={"sockets": 2, "maxSockets": 8}, template={"architecture": "arm64"})], "--sockets 4", "restart", "Arm64", 1),
    ([vm(devices=vdpa(1)), kubevirt(network=VDPA_PLUGIN), installation(in_place="overhead,guest")],
     "--memory 8Gi", "restart", "Vdpa", 1),
    ([typed_vm("o1.medium")], "--instancetype o1.large", "restart", "OtherShape", 1),
    ([typed_vm("u1.medium")], "--instancetype o1.large", "restart", "OtherShape", 1),
    ([typed_vm("u1.large", "rhel.9")], "--instancetype u1.xlarge", "in-place", "", 0),
    ([vm(resources={"requests": {"memory": "8Gi"}, "overcommitGuestOverhead": True}), NOT_IN_PLACE], "--memory 8Gi",
     "never", "OvercommittedTarget", 1),
    ([vm(resources={"overcommitGuestOverhead": True}), NOT_IN_PLACE], "--memory 8Gi", "migration", "NotEnabled", 0),
    ([vm(memory={"maxGuest": "16Gi"})], "--memory 512Mi --allow-restart", "never", "WouldNotStart", 1),
    ([vm(), node("n", "12Gi")], "--memory 16Gi", "never", "WouldNotStart", 1),
    ([vm()], "--memory 20481Mi --allow-restart", "never", "Misaligned", 1),
    ([vm(devices=gpus()), installation(in_place="overhead,guest,vfio-memory")], "--memory 8Gi", "in-place", "", 0),
    ([typed_vm("u1.medium")], "--instancetype u1.large", "in-place", "", 0),
    ([vm(), quota({"requests.memory": "9Gi"})], "--memory 8Gi", "in-place", "", 0),
    ([vm(), installation()], "--memory 8Gi", "migration", "NotEnabled", 0),
    ([vm(), installation(in_place="overhead,guest", architectures="amd64,arm64")], "--memory 8Gi", "in-place", "", 0),
    ([vm(), installation(in_place="overhead,guest", architectures="arm64")], "--memory 8Gi", "migration", "NotEnabled", 0),
    ([vm(), installation()], "--memory 8Gi --in-place-only", "migration", "NotEnabled", 1),
    ([vm()], "--memory 8Gi --kubevirt-version main", "migration", "UntestedRelease", 0),
    ([vm(memory={"hugepages": {"pageSize": "2Mi"}})], "--memory 8Gi", "migration", "Hugepages", 0),
    ([vm(cpu={"sockets": 2, "dedicatedCpuPlacement": True})], "--sockets 4", "migration", "DedicatedCpus", 0),
    ([vm(devices=gpus())], "--memory 8Gi", "in-place", "", 0),
    ([vm(devices=gpus(), memory={"maxGuest": "256Gi"})], "--memory 131Gi", "in-place", "", 0),
    ([vm(devices=gpus(), memory={"maxGuest": "256Gi"})], "--memory 132Gi", "restart", "VfioMemory", 1),
    *[([vm()], f"--memory 8Gi --kubevirt-version {release}", "in-place", "", 0) for release in ("1.6.0", "1.6.6", "1.7.0")],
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


@pytest.mark.parametrize("flags, size", [
    ("--memory +4Gi", (20 * GI, 4, 0)), ("--memory=-4Gi", (12 * GI, 4, 0)), ("--memory -4Gi", (12 * GI, 4, 0)),
    ("--sockets +2", (16 * GI, 6, 0)), ("--sockets -1", (16 * GI, 3, 0)), ("--memory +0", (16 * GI, 4, 0))])
def test_a_sign_makes_a_size_relative(forecast, flags, size):
    to = forecast([vm(guest="16Gi", cpu={"sockets": 4})], flags).json["to"]
    assert (to["guestBytes"], to["sockets"], to["overheadGrowthBytes"]) == size


def test_relative_overhead_counts_from_what_resize_has_added(forecast):
    answer = forecast([vm(annotations={"overhead.vmfit.io/resize": "256Mi"})], "--overhead +128Mi").json
    assert answer["patch"]["spec"]["template"]["metadata"]["annotations"] == {"overhead.vmfit.io/resize": "384Mi"}
    assert answer["to"]["overheadGrowthBytes"] == 128 * MI


@pytest.mark.parametrize("machine, flags, also", [
    (vm(resources={"limits": {"memory": "4Gi"}}), "--memory 8Gi", {"resources": {"limits": {"memory": "8Gi"}}}),
    (vm(resources=LIMITED), "--memory 8Gi", {"resources": ROOMY}),
    (vm(guest=None, resources={"requests": {"memory": "4Gi"}}), "--memory 8Gi", {"resources": {"requests": {"memory": "8Gi"}}}),
    (vm(resources={"requests": {"memory": "2Gi"}, "limits": {"memory": "5Gi"}}), "--memory 8Gi",
     {"resources": {"requests": {"memory": "4Gi"}, "limits": {"memory": "9Gi"}}}),
    (vm(resources={"requests": {"memory": "6Gi"}, "limits": {"memory": "7Gi"}}), "--memory 6656Mi",
     {"resources": {"requests": {"memory": "8704Mi"}, "limits": {"memory": "9728Mi"}}}),
    (vm(guest="8Gi", resources={"requests": {"memory": "6Gi"}, "limits": {"memory": "9Gi"}}), "--memory 4Gi",
     {"resources": {"requests": {"memory": "4Gi"}, "limits": {"memory": "5Gi"}}}),
    (vm(guest="16Gi", resources={"limits": {"memory": "32Gi"}}), "--memory 32Gi",
     {"resources": {"limits": {"memory": "32833Mi"}}}),
    (vm(resources=LIMITED, annotations={"overhead.vmfit.io/spare": "1Gi"}), "--memory 4608Mi",
     {"resources": both(memory="4608Mi")}),
    (vm(memory={"hugepages": {"pageSize": "1Gi"}}, resources={"requests": {"memory": "4Gi"}}), "--memory 8Gi",
     {"resources": {"requests": {"memory": "8Gi"}}}),
    (vm(guest="8Gi", resources=LIMITED), "--memory 8Gi", {"resources": ROOMY}),
    (vm(guest="8Gi", resources=ROOMY), "--memory 4Gi", {"resources": LIMITED}),
    (vm(cpu={"sockets": 2}, resources=both(cpu="2", memory="4Gi")), "--sockets 4", {"resources": both(cpu="4")}),
    (vm(cpu={"sockets": 4}, resources={"requests": {"cpu": "100m"}, "limits": {"cpu": "1"}}), "--sockets 8",
     {"resources": {"limits": {"cpu": "2"}}}),
    (vm(cpu={"sockets": 4, "dedicatedCpuPlacement": True}, resources={"requests": {"cpu": "4"}}), "--sockets 2",
     {"resources": {"requests": {"cpu": "2"}}}),
    (vm(memory={"maxGuest": "16Gi"}), "--memory 32Gi", {"memory": {"maxGuest": "128Gi"}}),
    (vm(cpu={"sockets": 2, "maxSockets": 4}), "--sockets 6", {"cpu": {"maxSockets": 12}}),
], ids=["limit", "request-and-limit", "request", "overcommitted", "limit-with-request", "overcommitted-shrink",
        "page-tables", "without-vmfit", "hugepages", "left-behind",
        "shrink", "guaranteed", "throttled", "dedicated", "max-guest", "max-sockets"])
def test_what_was_written_for_the_former_size_takes_a_restart_and_is_in_the_patch(vmfit, forecast, machine, flags, also):
    outcome = forecast([machine], flags)
    assert (outcome.json["route"], outcome.status) == ("restart", 1)
    assert "The edit also changes" in outcome.json["message"]
    flag, value = flags.split()
    size = {"memory": {"guest": value}} if flag == "--memory" else {"cpu": {"sockets": int(value)}}
    assert outcome.json["patch"] == {"spec": {"template": {"spec": {"domain": merged(size, also)}}}}
    assert forecast([machine], flags + " --allow-restart").status == 0
    findings = vmfit.on("check", [kubevirt(), merged(machine, outcome.json["patch"])], []).json["findings"]
    throttled = [each["rule"] for each in vmfit.check(machine).findings if each["rule"] == "vcpus-throttled"]
    assert [each["rule"] for each in findings if each["phase"] == "start"] == throttled, "a vCPU keeps its share of the limit"


@pytest.mark.parametrize("change, field", [
    ({"cpu": {"maxSockets": 16}}, "cpu.maxSockets"), ({"memory": {"maxGuest": "32Gi"}}, "memory.maxGuest"),
    ({"cpu": {"model": "Skylake"}}, "cpu.model"), ({"ioThreadsPolicy": "auto"}, "ioThreadsPolicy"),
    ({"schedulerName": "other"}, "schedulerName"), ({"memory": {"overcommitPercent": 10}}, "overcommitPercent"),
    ({"gpus": [{"name": "gpu", "deviceName": "example.com/other"}]}, "gpus"),
    ({"gpus": [{"deviceName": "example.com/gpu", "name": "gpu"}]}, None),
    ({"nodeSelector": {"disk": "fast"}}, None), ({"annotations": {"team": "a"}}, None)])
def test_instancetypes_must_agree_in_all_that_kubevirt_compares(forecast, change, field):
    small = {"cpu": {"guest": 2, "model": "EPYC"}, "memory": {"guest": "4Gi"},
             "gpus": [{"name": "gpu", "deviceName": "example.com/gpu"}]}
    types = [resource("instancetype.kubevirt.io/v1beta1", "VirtualMachineClusterInstancetype", name, spec=spec)
             for name, spec in [("small", small), ("large", merged(merged(small, {"cpu": {"guest": 4}}), change))]]
    answer = forecast([*types, typed_vm("small")], "--instancetype large").json
    assert answer["route"] == ("restart" if field else "in-place") and (field or "") in answer["message"]


@pytest.mark.parametrize("objects, flags, route, reason", [
    (grown(), "vm/vm --memory 20Gi", "restart", "AboveMaxGuest"),
    (grown(), "--memory 16Gi", "in-place", ""),
    (grown()[::-1], "--sockets 6", "restart", "AboveMaxSockets"),
    (grown(), "--memory 6Gi", "migration", "ShrinkNotEnabled"),
    (grown(), "--memory 2Gi", "restart", "BelowBootSize"),
    (grown({"guestRequested": "4Gi"}), "--memory 12Gi", "never", "Busy"),
    (grown(conditions=[{"type": "Paused", "status": "True"}]), "--memory 12Gi", "never", "GuestPaused"),
    ([*grown(conditions=[{"type": "LiveMigratable", "status": "False"}]), NOT_IN_PLACE], "--memory 12Gi",
     "restart", "NotEnabled"),
    ([vm(spec={"runStrategy": "Halted"}, status={"printableStatus": "Stopped"})], "--memory 8Gi", "restart", "Stopped")])
def test_a_status_in_the_files_counts(forecast, objects, flags, route, reason):
    answer = forecast(objects, flags).json
    assert (answer["route"], answer["reason"]) == (route, reason)
    assert "just started" not in str(answer["assumptions"])


@pytest.mark.parametrize("machine", [vm(), vm(spec={"runStrategy": "Halted"}), grown()[0]])
def test_without_its_vmi_a_vm_is_said_to_have_just_started(forecast, machine):
    answer = forecast([machine], "--memory 12Gi").json
    assert answer["route"] == "in-place" and "just started" in str(answer["assumptions"])


def test_a_migration_without_a_kubevirt_object_is_an_assumption(vmfit):
    machine = vm(memory={"hugepages": {"pageSize": "2Mi"}})
    for context, assumed in [([], True), ([kubevirt()], False)]:
        answer = vmfit.on("resize", [*context, machine], ["--dry-run", "--memory=8Gi"]).json
        assert (answer["route"], "LiveMigrate" in str(answer["assumptions"])) == ("migration", assumed)


def test_the_table_has_a_row_for_hugepages(vmfit):
    def rows(instancetype):
        out = vmfit("resize", "-f", "-", "--dry-run", "--instancetype", instancetype,
                    stdin=yaml.safe_dump(typed_vm("u1.medium"))).out
        return [line.split()[2:] for line in out.splitlines() if line.startswith("compute's hugepages")]

    assert (rows("m1.large"), rows("u1.large")) == ([["0", "16Gi"]], [])


def test_a_dry_run_that_takes_a_restart_names_the_flag(forecast):
    refused, allowed = (forecast([vm(resources=LIMITED)], "--memory 8Gi" + more) for more in ["", " --allow-restart"])
    assert "template have to change with its size" in refused.json["message"]
    assert (refused.status, allowed.status, allowed.err) == (1, 0, "") and "--allow-restart" in refused.err


def test_other_vms_of_the_input_use_the_quota(forecast):
    def route(neighbour, size):
        return forecast([vm("a"), neighbour, quota({"requests.memory": "10Gi"})], f"vm/a --memory {size}").json["route"]

    assert (route(vm("b"), "5Gi"), route(vm("b"), "8Gi")) == ("in-place", "never")
    assert route(vm("b", spec={"runStrategy": "Halted"}), "8Gi") == "in-place"


@pytest.mark.parametrize("objects, flags, evicts", [
    ([evicting("LiveMigrate"), vm(cpu={"sockets": 2}, devices=gpus())], "--sockets 4", True),
    ([evicting("LiveMigrate"), vm(cpu={"sockets": 2}, devices=gpus()), NOT_IN_PLACE], "--sockets 4", True),
    ([evicting("LiveMigrate"), vm(cpu={"sockets": 2}, devices=gpus())], "--sockets 4 --memory 64Gi", True),
    ([evicting(), vm()], "--memory 8Gi", True),
    ([evicting("LiveMigrate"), vm()], "--memory 8Gi", False),
    ([evicting(), vm()], "--overhead 1Gi", False),
    ([evicting(), vm(resources=LIMITED)], "--memory 8Gi", False),
    ([evicting(), vm(devices=gpus())], "--memory 8Gi", False)])
def test_an_edit_that_kubevirt_could_answer_with_an_eviction_needs_force(forecast, objects, flags, evicts):
    outcome = forecast(objects, flags + " --allow-restart")
    assert (outcome.status, [each["reason"] for each in outcome.json["hazards"]]) == ((1, ["Eviction"]) if evicts else (0, []))
    assert forecast(objects, flags + " --allow-restart --force").status == 0


def test_a_file_that_flux_applies_needs_no_force(forecast):
    outcome = forecast([vm(metadata={"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}})], "--memory 8Gi")
    assert (outcome.status, outcome.json["warnings"]) == (0, [])


@pytest.mark.parametrize("release, route", [("1.5.3", "migration"), ("1.6.3", "in-place")])
def test_a_growth_comes_with_what_check_knows_of_its_lock_limit(vmfit, release, route):
    outcome = vmfit("resize", "-f", "tests/data/field/sriov-memory-hotplug.yaml", "--memory=2Gi", "--dry-run", "-o", "json",
                    f"--kubevirt-version={release}")
    assert outcome.json["route"] == route
    assert "lock" in outcome.json["warnings"][0]
    assert ("a later migration" in outcome.json["warnings"][0]) == (route == "in-place")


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
    ("vm/db --memory +4096", "did you mean +4096Mi?"),
    ("vm/db --memory +-4Gi", "two signs"),
    ("vm/db --sockets +", "from 1 to 65535"),
    ("-f examples/db.yaml --dry-run --memory -16Gi", "it has 16Gi"),
    ("-f examples/db.yaml --dry-run --sockets -4", "its 4 into 0"),
    ("-f examples/db.yaml --dry-run --overhead -1Gi", "takes away more"),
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


@pytest.mark.parametrize("template, size, warned", [(MIGRATES, "8Gi", True), (MIGRATES, "6Gi", False), ({}, "8Gi", False)])
def test_a_growth_after_which_its_node_would_not_drain_is_warned_of(forecast, template, size, warned):
    machine = vm(memory={"maxGuest": "16Gi"}, template=template)
    answer = forecast([*running_on("a", machine), worker("a"), worker("b", "8Gi")], f"vm/vm --memory {size}").json
    about_drains = [each.partition(" blocks it, as ")[0] for each in answer["warnings"] if "a drain of" in each]
    assert (answer["route"], about_drains) == (
        "in-place", ["At that size a drain of a would be stuck. tenant/vm"] * warned)
