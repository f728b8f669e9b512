import re

import pytest
import yaml

from cli.manifests import (DATA, HOTPLUGGED, MIGRATES, VDPA_PLUGIN, gpus, installation, kubevirt, limit_range, node, occupant,
                           policy, pool, quota, resource, typed_vm, vdpa, vm)

RUNNING = {"printableStatus": "Running", "ready": True}
IMPORTS = {"dataVolumeTemplates": [{"metadata": {"name": "root"}, "spec": {"source": {"blank": {}}}}]}
LIMITED = {"requests": {"memory": "4Gi"}, "limits": {"memory": "4Gi"}}
BRIDGED = {"devices": {"interfaces": [{"name": "a", "bridge": {}}]},
           "template": {"networks": [{"name": "a", "pod": {}}]}}
SRIOV = {"interfaces": [{"name": "fast", "sriov": {}}]}


def serious(done):
    return [verdict for verdict in done.verdicts if verdict[1] != "note"]


def refused_at_start(done):
    return [each["object"]["name"] for each in done.findings if (each["severity"], each["phase"]) == ("error", "start")]


@pytest.mark.parametrize("objects", [
    [vm()],
    [vm(guest="512Mi")],
    [vm(resources=LIMITED), kubevirt(), quota({"limits.memory": "64Gi", "limits.cpu": 16}), node("a", "64Gi")],
    [typed_vm("cx1.8xlarge", "rhel.9")],
    [typed_vm("o1.large", "windows.11"), kubevirt()],
    [vm(devices=gpus(2)), kubevirt()],
    [vm(devices=SRIOV), kubevirt()],
    [vm(devices=vdpa()), policy()],
    [vm(**BRIDGED), quota({"pods": 1})],
    [vm(devices=gpus(), status={"printableStatus": "Starting"}), quota({"pods": 1}, used={"pods": 1})],
    [vm(spec=IMPORTS, resources=LIMITED, status={"printableStatus": "Stopped"}),
     limit_range(maxLimitRequestRatio={"memory": 5})],
    [DATA / "captures" / "plain" / f"{name}.json" for name in ("kubevirt", "vm", "vmi", "pod")],
    [DATA.parent.parent / "examples"],
])
def test_a_healthy_vm_gets_no_warning(vmfit, objects):
    done = vmfit.check(*objects, flags=["--fail-on", "warning"])
    assert (done.status, serious(done)) == (0, [])


@pytest.mark.parametrize("objects, verdict", [
    ([typed_vm("missing")], ("unresolved-reference", "error", "start")),
    ([vm(guest=None, spec={"instancetype": {"inferFromVolume": "root"}})], ("unresolved-reference", "warning", "start")),
    ([vm(guest="512Mi", memory={"maxGuest": "2Gi"})], ("vm-refused", "error", "start")),
    ([vm(), limit_range(default={"memory": "1Gi"})], ("vm-refused", "error", "start")),
    ([vm(), limit_range(max={"memory": "4Gi"})], ("limitrange-max", "error", "start")),
    ([vm(resources=LIMITED), limit_range("Pod", max={"memory": "4Gi"})], ("limitrange-max", "error", "start")),
    ([vm(), limit_range(min={"memory": "40M"})], ("limitrange-min", "error", "start")),
    ([vm(spec=IMPORTS, resources=LIMITED), limit_range(maxLimitRequestRatio={"memory": 5}),
      kubevirt("v1.8.4")], ("limitrange-ratio", "error", "import")),
    ([vm(guest="128Mi", spec=IMPORTS, resources={"limits": {"memory": "128Mi"}}, devices=gpus(0) | {"tpm": {"enabled": False}},
         launchSecurity={}), quota({"limits.memory": "500M"})], ("quota-exceeded", "error", "import")),
    ([vm(annotations={"hooks.kubevirt.io/hookSidecars": "[{}]"}), quota({"limits.memory": "1Ti"})],
     ("quota-missing-limit", "error", "start")),
    ([vm(devices=gpus(2)), quota({"requests.example.com/gpu": 1})], ("quota-exceeded", "error", "start")),
    ([typed_vm("m1.large"), quota({"hugepages-2Mi": "8Gi"})], ("quota-exceeded", "error", "start")),
    ([vm(), quota({"pods": 1})], ("quota-exceeded", "warning", "migration")),
    ([vm(template={"evictionStrategy": "LiveMigrate"}), quota({"pods": 1})], ("quota-exceeded", "error", "migration")),
    ([vm(memory={"maxGuest": "32Gi"}), quota({"memory": "16Gi"})], ("quota-exceeded", "warning", "hotplug")),
    ([vm(guest="64Gi", status=RUNNING), quota({"memory": "20Gi"}, used={"memory": "5Gi"})],
     ("quota-exceeded", "error", "start")),
    ([vm(), node("a", "4Gi"), node("control", "64Gi", {"kubevirt.io/schedulable": "false"})],
     ("node-too-small", "error", "start")),
    ([vm(memory={"maxGuest": "8Gi"}, **BRIDGED)], ("hotplug-unavailable", "warning", "hotplug")),
    ([vm(), node("a", "4Gi")], ("node-too-small", "error", "start")),
    ([vm(devices=gpus()), node("a", "64Gi")], ("unschedulable", "error", "start")),
    ([vm(), node("a", "8Gi"), occupant("hog", "a", "6Gi")], ("nodes-full", "error", "start")),
    ([vm(template={**BRIDGED["template"], **MIGRATES}, devices=BRIDGED["devices"])], ("blocks-drain", "error", "migration")),
    ([vm(template={"nodeSelector": {"a": "b"}}), node("a", "4Gi", {"a": "b"}), node("b", "64Gi")],
     ("node-too-small", "error", "start")),
    ([vm(), node("a", "4Gi"), node("b", "64Gi")], ("node-too-small", "warning", "migration")),
    ([vm(devices=vdpa())], ("memlock-too-low", "error", "start")),
    ([vm(devices=vdpa()), policy(), installation(), kubevirt("v1.7.4", network=VDPA_PLUGIN)],
     ("memlock-too-low", "error", "start")),
    ([vm(devices=vdpa(), memory={"maxGuest": "16Gi", "reservedOverhead": {"memLock": "Required"}})],
     ("hotplug-unavailable", "warning", "hotplug")),
    ([vm(devices=SRIOV), kubevirt("v1.7.4", vmRolloutStrategy="Stage")], ("memlock-too-low", "warning", "migration")),
    ([vm(devices=vdpa(), memory={"maxGuest": "4Gi"}), policy(), installation()], ("lock-padding", "warning", "start")),
    ([vm(resources={"limits": {"memory": "2Gi"}})], ("overhead-too-low", "error", "start")),
    ([vm(guest="16Gi", resources={"limits": {"memory": "16Gi"}})], ("overhead-too-low", "warning", "start")),
    ([vm(memory={"maxGuest": "8Gi"}), kubevirt(vmRolloutStrategy="Stage")], ("hotplug-unavailable", "warning", "hotplug")),
    ([vm(memory={"maxGuest": "8Gi"}), kubevirt(migrates=False)], ("hotplug-unavailable", "warning", "hotplug")),
    ([vm(memory={"maxGuest": "8Gi"}, devices=vdpa()), policy(), installation(agent="true")],
     ("hotplug-unavailable", "warning", "hotplug")),
    ([vm(memory={"maxGuest": "8Gi"}, devices=gpus())], ("hotplug-unavailable", "warning", "hotplug")),
    ([vm(memory={"maxGuest": "8Gi"}, resources={"requests": {"memory": "2Gi"}, "limits": {"memory": "4Gi"}})],
     ("hotplug-unavailable", "warning", "hotplug")),
    ([vm(template=HOTPLUGGED), kubevirt("v1.8.4")], ("hotplug-unavailable", "warning", "hotplug")),
    ([vm(guest=2048)], ("unit-typo", "error", "start")),
    ([vm(guest="31.2Gi")], ("unit-typo", "warning", "start")),
    ([vm(resources={"limits": {"memroy": "4Gi"}})], ("unknown-field", "error", "start")),
    ([vm(metadata={"annotations": {"overhead.vmfit.io/a": "1Gi"}})], ("unknown-field", "warning", "start")),
    ([vm(), kubevirt(vmRolloutStrategie="Stage")], ("unknown-field", "error", "start")),
])
def test_each_fault_is_one_finding(vmfit, objects, verdict):
    done = vmfit.check(*objects)
    assert serious(done) == [verdict]
    assert done.status == (verdict[1] == "error")
    for finding in done.findings:
        assert finding["source"]["line"] > 0 and finding["message"] and finding["fix"]


def test_overhead_that_falls_less_than_32mi_short_is_fine(vmfit):
    assert vmfit.check(vm(guest="15Gi", resources={"limits": {"memory": "15Gi"}})).findings == []


def with_fix(objects, fix):
    """Follows the first advice of a fix, as its reader would."""
    subject, *context = objects
    advice = fix.split("; or ")[0]
    if found := re.search(r"add (\{type: .*\}) to spec.configuration.supportContainerResources", advice):
        return [subject, *context, kubevirt(gates=["Sidecar"], supportContainerResources=[yaml.safe_load(found[1])])]
    if found := re.search(r"CDI object, set spec.config.podResourceRequirements to (.*)", advice):
        config = {"config": {"podResourceRequirements": yaml.safe_load(found[1])}}
        return [*objects, resource("cdi.kubevirt.io/v1beta1", "CDI", "cdi", spec=config)]
    if found := re.search(r"in the LimitRange range, raise (.*)", advice):
        [item] = context[0]["spec"]["limits"]
        raised = {bound: {name: value} for bound, name, value in re.findall(r"(\w+)\.(\w+) to (\w+)", found[1])}
        return [subject, limit_range(**{**item, **raised})]
    if "in the ResourceQuota" in advice:
        return [*objects, quota(dict(re.findall(r"(\S+) to (\w+)", advice)))]
    edits = re.findall(r"(domain[\w.]+) to (\{.*?\}|\w+)", advice)
    assert edits, fix
    subject = yaml.safe_load(yaml.safe_dump(subject))
    for path, value in edits:
        *parents, leaf = path.split(".")
        place = subject["spec"]["template"]["spec"]
        for parent in parents:
            place = place.setdefault(parent, {})
        place[leaf] = yaml.safe_load(value)
    return [subject, *context]


@pytest.mark.parametrize("objects", [
    [vm(), limit_range(maxLimitRequestRatio={"memory": 2})],
    [vm(guest=None, resources={"requests": {"memory": "1Gi"}, "limits": {"memory": "8Gi"}}),
     limit_range(maxLimitRequestRatio={"memory": 2})],
    [vm(cpu={"cores": 4}, resources={"requests": {"cpu": "100m"}, "limits": {"cpu": 4}}),
     limit_range(maxLimitRequestRatio={"cpu": 3})],
    [vm(devices={"logSerialConsole": False}), limit_range(min={"cpu": "250m"})],
    [vm(), limit_range(min={"memory": "100M"})],
    [vm(), limit_range(default={"memory": "1Gi"})],
    [typed_vm("u1.medium"), limit_range(default={"memory": "1Gi"})],
    [typed_vm("u1.medium"), limit_range(max={"memory": "1Gi"}, default={"memory": "1Gi"})],
    [vm(spec=IMPORTS, resources=LIMITED), limit_range(maxLimitRequestRatio={"memory": 5})],
    [vm(annotations={"hooks.kubevirt.io/hookSidecars": "[{}]"}), quota({"limits.memory": "1Ti"})],
    [vm(guest="64Gi", resources={"limits": {"memory": "64Gi"}})],
    [vm(guest=None, resources={"limits": {"memory": "64Gi"}})],
    [vm(resources={"limits": {"memory": "2Gi"}})],
    [typed_vm("d1.8xlarge")],
    [vm(devices=vdpa(), memory={"maxGuest": "4Gi"})],
    [vm(devices=gpus(), resources={"requests": {"memory": "2Gi"}})],
    [pool(5, vm()), quota({"requests.memory": "10Gi", "requests.cpu": "300m"})],
])
def test_the_fix_is_accepted(vmfit, objects):
    [finding] = [each for each in vmfit.check(*objects).findings if each["severity"] != "note"]
    after = vmfit.check(*with_fix(objects, finding["fix"]))
    assert (finding["rule"], finding["phase"]) not in [(rule, phase) for rule, _, phase in serious(after)]
    assert "error" not in [severity for _, severity, _ in after.verdicts]


def test_a_quota_is_shared_by_the_vms_of_its_namespace_in_order(vmfit):
    elsewhere = vm("elsewhere", metadata={"namespace": "other"})
    done = vmfit.check(vm("a"), elsewhere, vm("b"), vm("c"), vm("small", "512Mi"), quota({"requests.memory": "10Gi"}))
    assert refused_at_start(done) == ["c"]


def test_replicas_count(vmfit):
    [finding] = vmfit.check(pool(5, vm()), quota({"requests.memory": "10Gi"})).findings
    assert "3 of 5 new replicas" in finding["message"]


def test_what_runs_is_charged_once(vmfit):
    in_use = quota({"requests.memory": "10Gi"}, used={"requests.memory": "4398Mi"})
    assert refused_at_start(vmfit.check(vm("new"), vm("old", status=RUNNING), in_use)) == []
    assert refused_at_start(vmfit.check(vm("new"), vm("other"), in_use)) == ["other"]
    without_status = quota({"requests.memory": "5Gi"})
    assert refused_at_start(vmfit.check(vm("new"), vm("old", status=RUNNING), without_status)) == ["new"]


def test_a_vm_beside_its_vmi_or_its_copy_is_one_vm(vmfit):
    owner = {"ownerReferences": [{"kind": "VirtualMachine", "name": "vm", "controller": True}]}
    vmi = resource("kubevirt.io/v1", "VirtualMachineInstance", "vm", "tenant", owner, spec=vm()["spec"]["template"]["spec"])
    assert refused_at_start(vmfit.check(vm(), vmi, vm(), quota({"requests.memory": "5Gi"}))) == []


def test_an_object_that_is_given_twice_is_pointed_out(vmfit):
    done = vmfit.check(vm(guest="64Gi"), vm(), quota({"memory": "1Gi"}), quota({"memory": "20Gi"}))
    assert "VirtualMachine tenant/vm is given again" in done.err
    assert "ResourceQuota tenant/budget is given again" in done.err


def test_ordinary_pods_under_a_quota_are_an_assumption(vmfit):
    done = vmfit.check(vm(), quota({"memory": "20Gi"}), resource("apps/v1", "Deployment", "web", "tenant"))
    assert "neither VMs nor Kata pods" in done.json["assumptions"][0]


def test_a_stopped_vm_is_charged_last_and_only_warned_of(vmfit):
    done = vmfit.check(vm("off", spec={"runStrategy": "Halted"}), vm("on", devices=gpus()), quota({"requests.memory": "6Gi"}))
    assert [(each["object"]["name"], each["severity"]) for each in done.findings] == [("off", "warning")]


def test_a_quota_counts_only_what_is_in_its_scope(vmfit):
    scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}
    done = vmfit.check(vm("a"), vm("b", template={"priorityClassName": "high"}), quota({"memory": "1Gi"}, scopeSelector=scope))
    assert refused_at_start(done) == ["b"]


def test_with_the_webhook_helper_containers_fit(vmfit):
    objects = [vm(resources=LIMITED, template=HOTPLUGGED), limit_range(maxLimitRequestRatio={"memory": 1})]
    assert [phase for _, _, phase in vmfit.check(*objects, installation(fit_helpers="false")).verdicts] == ["start", "hotplug"]
    assert vmfit.check(*objects, installation()).findings == []


def test_a_note_about_a_namespace_is_given_once(vmfit):
    done = vmfit.check(vm("a", resources=LIMITED), vm("b", resources=LIMITED), limit_range(maxLimitRequestRatio={"memory": 2}))
    assert done.verdicts == [("limitrange-ratio", "note", "hotplug")]


IGNORE = {"annotations": {"vmfit.io/ignore": "node-too-small, unit-typo"}}


@pytest.mark.parametrize("objects, flags", [
    ([vm(guest=2048)], ["--ignore", "quota-exceeded,unit-typo"]),
    ([vm(guest=2048, metadata=IGNORE)], []),
    ([vm(guest=2048, **IGNORE)], []),
    ([vm(guest=2048), resource("v1", "Namespace", "tenant", metadata=IGNORE)], []),
])
def test_silencing(vmfit, objects, flags):
    done = vmfit.check(*objects, flags=flags)
    assert (done.status, done.findings, done.json["summary"]["silenced"]) == (0, [], 1)


def test_a_misspelt_rule_is_bad_usage(vmfit):
    done = vmfit.check(vm(), flags=["--ignore", "unit-typos"])
    assert done.status == 2 and "did you mean unit-typo?" in done.err


@pytest.mark.parametrize("guest, level, status", [("4096M", "error", 0), ("4096M", "warning", 1), ("1024M", "warning", 0),
                                                  ("1024M", "note", 1), (2048, "never", 0)])
def test_fail_on(vmfit, guest, level, status):
    assert vmfit.check(vm(guest=guest), flags=["--fail-on", level]).status == status


def test_nothing_checked_is_not_a_pass(vmfit):
    service = resource("v1", "Service", "web")
    done = vmfit.check(service)
    assert done.status == 2 and "skipped 1 Service" in done.err
    assert vmfit.check(service, flags=["--allow-empty"]).status == 0


def test_an_empty_folder_passes_only_where_that_is_allowed(vmfit, tmp_path):
    for flags, expected in [([], (2, False)), (["--allow-empty"], (0, True))]:
        done = vmfit("check", "-f", tmp_path, "-o", "sarif", *flags)
        assert (done.status, done.json["runs"][0]["invocations"][0]["executionSuccessful"]) == expected


def test_a_quota_and_a_vm_that_a_missing_namespace_parts_are_pointed_out(vmfit):
    budget = resource("v1", "ResourceQuota", "q", "tenant", spec={"hard": {"requests.memory": "1Gi"}})
    homeless = {each["kind"]: {**each, "metadata": {"name": "x"}} for each in (budget, vm())}
    for objects in [(budget, homeless["VirtualMachine"]), (homeless["ResourceQuota"], vm())]:
        assert "without a namespace is in default" in vmfit.check(*objects).out
        together = vmfit.check(*objects, flags=["-n", "tenant"])
        assert together.status == 1 and "without a namespace" not in together.out


def test_a_kata_configuration_for_a_class_that_nothing_has_is_warned_of(vmfit, tmp_path):
    (tmp_path / "c.toml").write_text("[hypervisor.qemu]\ndefault_memory = 8192\n")
    for name, warned in [("ktaa", True), ("kata", False)]:
        done = vmfit("check", "-f", "examples/sandbox.yaml", "--kata-config", f"{name}={tmp_path}/c.toml")
        assert ("no pod has the class" in done.err) == warned


def test_a_kata_configuration_that_leaves_the_rule_open_is_not_asked_for_again(vmfit, tmp_path):
    (tmp_path / "c.toml").write_text("[hypervisor.qemu]\ndefault_memory = 256\n")
    done = vmfit("check", "-f", "examples/sandbox.yaml", "--kata-config", tmp_path / "c.toml")
    assert "static_sandbox_resource_mgmt" in done.out and "configuration.toml" not in done.out


def test_a_quota_error_that_may_count_a_running_vm_twice_says_so(vmfit):
    def assumes(*objects):
        return "does not run yet" in str(vmfit.check(kubevirt(), *objects).json["assumptions"])

    hard, used = {"requests.memory": "8Gi"}, {"requests.memory": "4400Mi"}
    instance = resource("kubevirt.io/v1", "VirtualMachineInstance", "vm", "tenant",
                        {"ownerReferences": [{"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine", "name": "vm",
                                              "controller": True}]},
                        spec=vm()["spec"]["template"]["spec"], status={"phase": "Running"})
    assert assumes(vm(), quota(hard, used))
    assert not assumes(vm(status=RUNNING), quota(hard, used))
    assert not assumes(vm(), instance, quota(hard, used))
    assert not assumes(vm(guest="8Gi"), quota(hard))
    assert not assumes(vm(), quota({"requests.memory": "64Gi"}, used))


def test_the_cgroup_of_a_kata_hypervisor_is_an_assumption(vmfit):
    done = vmfit("check", "-f", "examples/guides/kata/class.yaml", "-f", "examples/guides/kata/pod.yaml", "-o", "json")
    assert "the host kills the VM" in done.findings[0]["message"]
    assert "in the pod's cgroup or outside it" in str(done.json["assumptions"])


def test_a_guest_above_its_max_guest_is_named_as_that(vmfit):
    [finding] = vmfit.check(kubevirt(), vm(guest="16Gi", memory={"maxGuest": "8Gi"})).findings
    assert finding["message"] == "the guest of 16Gi is above the maxGuest of 8Gi"
    assert finding["fix"] == "raise domain.memory.maxGuest to 16Gi; or remove domain.memory.maxGuest"


def test_a_quota_that_many_vms_exceed_is_one_finding_in_text_and_exact_in_json(vmfit):
    objects = [*(vm(f"vm{number}") for number in range(9)), quota({"requests.memory": "10Gi"})]
    findings = [each for each in vmfit.check(*objects).findings if each["phase"] == "start"]
    [shortage] = findings[0]["shortages"]
    assert len(findings) == 7 and findings[0]["effect"] == "blocks-start" and findings[0]["shortOf"]["kind"] == "ResourceQuota"
    assert shortage["used"] == 2 * shortage["requested"] and shortage["missing"] == 3 * shortage["requested"] - (10 << 30)

    text = vmfit("check", "-f", "-", stdin=yaml.safe_dump_all(objects)).out
    assert text.count("[quota-exceeded, start]") == 1 and "7 workloads do not fit: vm2, vm3, vm4 and 4 more" in text
    assert "requests.memory needs 4.3Gi more; 1.4Gi of 10Gi is free" in text and "7 errors" in text
    [raised] = re.findall(r"raise requests.memory to (\w+)", text[text.index("7 workloads"):].split("\n\n")[0])
    assert refused_at_start(vmfit.check(*objects[:-1], quota({"requests.memory": raised}))) == []


@pytest.mark.parametrize("command", ["check", "fit"])
def test_a_neighbour_that_cannot_be_counted_is_not_passed_over(vmfit, command):
    objects = [pool(100000, vm("huge", guest="1Pi")), vm("small"), quota({"requests.memory": "8Gi"})]
    done = vmfit.on(command, objects, ["vm/small"])
    assert done.status == 2 and "more than 8Ei" in done.err
