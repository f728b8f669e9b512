import pytest
import yaml

from cli.manifests import (DATA, GI, MI, VDPA_PLUGIN, container, gpus, installation, kubevirt, limit_range, policy, pool,
                           resource, terms, typed_vm, vdpa, vm)

RESERVED = ["ReservedOverheadMemlock"]


def router(reserved=None, **rest):
    return vm(guest="8Gi", memory={"maxGuest": "8Gi", **({"reservedOverhead": reserved} if reserved else {})},
              devices=vdpa(), **rest)


def test_a_plain_vm(vmfit):
    item = vmfit.explain(vm(cpu={"sockets": 2})).item
    assert terms(item) == {"page-tables": 0, "processes": 220 * MI, "vcpus": 16 * MI, "io-thread": 8 * MI, "video": 32 * MI}
    assert all(term["because"] for term in item["terms"])
    assert item["pod"]["requests"] == {"cpuMilli": 205, "memory": 4372 * MI + 35_000_000, "ephemeral-storage": 50_000_000}
    assert (item["maxGuestBytes"], item["maxSockets"]) == (16 * GI, 8)
    assert [item[key] for key in ("kubevirtMemlockBytes", "memlockNeededBytes", "memlockAfterHotplugBytes")] == [None] * 3
    assert "1.9.0" in item["assumptions"][0] and "no KubeVirt object" in item["assumptions"][1]


def test_nothing_is_assumed_of_a_cluster_that_is_given(vmfit):
    assert vmfit.explain(vm(), kubevirt()).item["assumptions"] == []


@pytest.mark.parametrize("typed, release", [("1.9.0", "1.9.0"), ("v1.8", "1.8.4"), ("1.6", "1.6.6"), ("main", "main"),
                                            ("v1.7.0-rc.1", "1.7.0"), ("1.9.3", "1.9.3")])
def test_release_spellings(vmfit, typed, release):
    assert vmfit.explain(vm(), kubevirt("v1.6.2"), flags=["--kubevirt-version", typed]).item["kubevirtVersion"] == release


@pytest.mark.parametrize("typed", ["1.3.1", "2.0", "latest", "1", "1.9.x", "1.-9"])
def test_an_unknown_release_is_bad_usage(vmfit, typed):
    done = vmfit.explain(vm(), flags=["--kubevirt-version", typed])
    assert (done.status, done.out) == (2, "")
    assert f'unknown KubeVirt release "{typed}"' in done.err


def test_a_cluster_that_is_too_new_is_an_assumption_and_one_too_old_an_error(vmfit):
    item = vmfit.explain(vm(), kubevirt("v1.10.0")).item
    assert item["kubevirtVersion"] == "main" and "v1.10.0" in item["assumptions"][0]
    assert vmfit.explain(vm(), kubevirt("v1.3.1")).status == 2


@pytest.mark.parametrize("added, asks, grants", [("1Gi", 9484, 9944695192), ("9Gi", 17676, 18534629784)])
def test_kubevirt_ties_the_lock_limit_to_the_request(vmfit, added, asks, grants):
    item = vmfit.explain(router({"addedOverhead": added, "memLock": "Required"})).item
    assert container(item)["requests"]["memory"] == asks * MI
    assert (item["kubevirtMemlockBytes"], item["memlockNeededBytes"]) == (grants, 17 * GI)


def test_with_the_agent_a_lock_limit_costs_no_ram(vmfit):
    item = vmfit.explain(router(), policy()).item
    assert container(item)["requests"]["memory"] == 9 * GI + 268 * MI
    assert (item["memlockNeededBytes"], item["kubevirtMemlockBytes"], item["memlockProvider"]) == (17 * GI, None, "agent")
    assert terms(item)["policy/vdpa"] == GI
    assert 7 * GI < item["ramSavedBytes"] < 8 * GI
    assert container(item, "vmfit-gate")["role"] == "app"


@pytest.mark.parametrize("ratio", [{}, {"additionalGuestMemoryOverheadRatio": "1.5"}])
def test_without_the_agent_the_least_padding_buys_it(vmfit, ratio):
    cluster = kubevirt(gates=RESERVED, network=VDPA_PLUGIN, **ratio)
    item = vmfit.explain(router(), policy(), installation(agent="false"), cluster).item
    assert item["memlockProvider"] == "padding"
    assert item["kubevirtMemlockBytes"] >= 17 * GI
    one_less = {"addedOverhead": GI + terms(item)["lock-padding"] - 1, "memLock": "Required"}
    assert vmfit.explain(router(one_less), cluster).item["kubevirtMemlockBytes"] < 17 * GI


@pytest.mark.parametrize("device, agent, gates, provider", [
    (gpus(), "true", RESERVED, "agent"),
    (gpus(), "true", [], "agent"),
    (gpus(), "false", RESERVED, "padding"),
    ({"interfaces": [*vdpa()["interfaces"], {"name": "fast", "sriov": {}}]}, "true", RESERVED, "padding")])
def test_with_vfio_and_vdpa_only_a_vm_that_can_migrate_needs_padding(vmfit, device, agent, gates, provider):
    machine = vm(guest="8Gi", devices={**vdpa(), **device}, memory={"maxGuest": "8Gi"})
    item = vmfit.explain(machine, policy(), installation(agent=agent), kubevirt(gates=gates, network=VDPA_PLUGIN)).item
    assert (item["memlockProvider"], "lock-padding" in terms(item)) == (provider, provider == "padding")


def test_the_agent_gates_a_vdpa_vm_that_has_no_policy(vmfit):
    item = vmfit.explain(router(), installation(agent="true")).item
    assert (item["memlockNeededBytes"], item["memlockProvider"]) == (17 * GI, "agent")


def test_a_vm_of_an_architecture_that_the_image_lacks_gets_its_lock_limit_without_the_agent(vmfit):
    def objects(architectures):
        cluster = kubevirt(gates=RESERVED, network=VDPA_PLUGIN)
        return router(), policy(), installation(agent="true", architectures=architectures), cluster

    assert vmfit.explain(*objects("amd64,arm64")).item["memlockProvider"] == "agent"
    assert vmfit.explain(*objects("arm64")).item["memlockProvider"] == "padding"
    assert "an image for this VM's architecture" in vmfit.check(*objects("arm64")).out


def test_the_amounts_of_a_policy_add_up(vmfit):
    amounts = {"perVM": "1Gi", "perDevice": "100Mi", "perVCPU": "10Mi", "perGuestGiB": "2Mi"}
    item = vmfit.explain(vm(guest="4608Mi", cpu={"cores": 3}, devices=gpus(2)),
                         policy("gpu", devices={"gpu": "example.com/gpu"}, memory=amounts),
                         policy("other", devices={"gpu": "example.com/other"}, memory=amounts),
                         policy("elsewhere", memory={"perVM": "1Gi"}, namespaceSelector={"matchLabels": {"a": "b"}})).item
    assert {name: size for name, size in terms(item).items() if "/" in name} == {"policy/gpu": (1024 + 200 + 30 + 9) * MI}


@pytest.mark.parametrize("cluster", [kubevirt(gates=RESERVED), kubevirt(), kubevirt("v1.7.4")])
def test_annotations_count_with_or_without_the_field(vmfit, cluster):
    annotations = {"overhead.vmfit.io/backup": "256Mi", "overhead.vmfit.io/agent": "64Mi"}
    item = vmfit.explain(vm(annotations=annotations, resources={"limits": {"memory": "4Gi"}}), cluster).item
    assert (terms(item)["annotation/backup"], terms(item)["annotation/agent"]) == (256 * MI, 64 * MI)
    assert container(item)["requests"]["memory"] == container(item)["limits"]["memory"] == 4 * GI + (268 + 320) * MI


def test_a_gpu_policy_finds_its_device_among_host_devices_too(vmfit):
    devices = {"hostDevices": gpus()["gpus"]}
    item = vmfit.explain(vm(devices=devices), policy("gpu", devices={"gpu": "example.com/gpu"}, memory={"perVM": "2Gi"})).item
    assert terms(item)["policy/gpu"] == 2 * GI


def test_a_captured_vm_beside_its_vmi_is_explained_once(vmfit):
    folder = DATA / "captures" / "plain"
    assert vmfit.explain(folder / "vm.json", folder / "vmi.json").item["kind"] == "VirtualMachine"


def test_usb_devices_lock_nothing(vmfit):
    cluster = kubevirt(gates=["HostDevices"], permittedHostDevices={"usb": [{"resourceName": "example.com/key"}]})
    item = vmfit.explain(vm(devices={"hostDevices": [{"name": "key", "deviceName": "example.com/key"}]}), cluster).item
    assert item["memlockNeededBytes"] is None and terms(item)["vfio"] == GI


def test_the_pod_has_the_defaults_of_a_limit_range(vmfit):
    item = vmfit.explain(vm(), limit_range(default={"memory": "8Gi"})).item
    assert container(item)["limits"] == {"memory": 8 * GI}


def test_a_migration_target_needs_no_image_init_containers(vmfit):
    item = vmfit.explain(vm(template={"volumes": [{"name": "root", "containerDisk": {"image": "a"}}]})).item
    assert [each["name"] for each in item["containers"]] == ["guest-console-log", "volumeroot", "compute"]
    assert [each["name"] for each in item["migrationTarget"]["containers"]] == ["guest-console-log", "compute"]
    assert vmfit.explain(vm(devices=gpus())).item["migrationTarget"] is None


@pytest.mark.parametrize("objects, cause", [
    ([vm(guest=None)], "no memory size"),
    ([vm(resources={"requests": {"memory": "4Gi"}, "limits": {"memory": "2Gi"}})], "above the limit"),
    ([vm(resources={"limits": {"memory": "2Gi"}}), kubevirt(vmRolloutStrategy="Stage")], "above the memory limit"),
    ([vm(cpu={"cores": 2, "dedicatedCpuPlacement": True}, resources={"limits": {"cpu": 3}})], "dedicated CPUs"),
    ([vm(cpu={"isolateEmulatorThread": True})], "needs domain.cpu.dedicatedCpuPlacement"),
    ([vm(cpu={"sockets": 4, "maxSockets": 2})], "maxSockets"),
    ([vm(memory={"reservedOverhead": {}}), kubevirt("v1.7.4")], "unknown field in KubeVirt 1.7.4"),
    ([vm(devices=vdpa()), kubevirt()], "not registered"),
    ([vm(devices=gpus()), kubevirt(permittedHostDevices={})], "not permitted"),
    ([vm(annotations={"hooks.kubevirt.io/hookSidecars": "{"})], "not a JSON list"),
    ([typed_vm("u1.lrage")], '"u1.lrage" was not found'),
    ([typed_vm("u1.small", "windows.11")], "requires vCPUs to be 2 or more"),
    ([typed_vm("u1.large"), kubevirt(commonInstancetypesDeployment={"enabled": False})], "was not found"),
    ([vm(annotations={"overhead.vmfit.io/a": "2Gi"}), installation(tenant_overhead="1Gi")], "allows 1Gi"),
])
def test_refusals_name_their_cause(vmfit, objects, cause):
    done = vmfit.explain(*objects)
    assert done.status == 1
    assert cause in done.item["refused"][0]


@pytest.mark.parametrize("bad, cause", [
    (vm("bad", "-1Gi"), 'memory.guest: "-1Gi" is negative'),
    (vm("bad", "9Ei"), "overflows"),
    (vm("bad", "7Ei"), "more than 8Ei"),
    (vm("bad", resources={"requests": {"cpu": "1E"}}), "more than 8Ei"),
    (vm("bad", "4GB"), "did you mean 4Gi?"),
    (vm("bad", cpu={"cores": "two"}), "cpu.cores: expected a number, found a string"),
    (vm("bad", cpu={"cores": 1.5}), "expected a whole number"),
    (vm("bad", devices={"gpus": {}}), "expected a list, found a map"),
    (vm("bad", annotations={"overhead.vmfit.io/a": "lots"}), "is not a quantity"),
    (policy(devices={"gpus": "a"}), "exactly one of"),
])
def test_a_bad_object_has_a_line_and_hides_no_other(vmfit, bad, cause):
    done = vmfit.explain(vm("first"), bad, vm("last"))
    assert done.status == 2
    assert [item["name"] for item in done.json["items"]] == ["first", "last"]
    assert cause in done.err
    assert int(done.err.split(":")[1]) > 20


def test_a_misspelt_field_is_not_passed_over(vmfit):
    assert "did you mean cores?" in vmfit.explain(vm(cpu={"coers": 8})).err


def test_a_pool_says_its_replicas(vmfit):
    assert vmfit.explain(pool(3, vm())).item["replicas"] == 3


def test_only_kubevirts_kinds_and_kata_pods_are_sized(vmfit):
    done = vmfit.explain(vm(), resource("vmoperator.vmware.com/v1alpha1", "VirtualMachine", "other"),
                         resource("v1", "Pod", "plain", spec={"runtimeClassName": "gvisor", "containers": []}))
    assert done.item["name"] == "vm"
    assert "skipped 2 other objects" in done.err


@pytest.mark.parametrize("words, names", [(["vm/b"], ["b"]), (["vms", "a", "c"], ["a", "c"]), (["-l", "tier=db"], ["a"]),
                                          (["-l", "tier in (db, web),tier!=db"], ["b"]), (["-l", "!tier"], ["c"])])
def test_selecting_workloads(vmfit, words, names):
    fleet = [vm("a", metadata={"labels": {"tier": "db"}}), vm("b", metadata={"labels": {"tier": "web"}}), vm("c")]
    assert [item["name"] for item in vmfit.explain(*fleet, flags=words).json["items"]] == names


def test_yaml_says_what_json_says(vmfit):
    as_json = vmfit("explain", "-f", "examples", "-o=json").json
    assert len(as_json["items"]) == 4
    assert yaml.safe_load(vmfit("explain", "-f", "examples", "-oyaml").out) == as_json


def test_the_webhook_adds_nothing_in_a_namespace_that_its_selector_leaves_out(vmfit):
    choosy = {**installation(), "webhooks": [{"namespaceSelector": {"matchLabels": {"vms": "sized"}}}]}
    annotated = vm(annotations={"overhead.vmfit.io/backup": "100Mi"})

    def explained(labels):
        return vmfit.explain(choosy, resource("v1", "Namespace", "tenant", metadata={"labels": labels}), annotated).item

    served, skipped = explained({"vms": "sized"}), explained({})
    assert served["overheadBytes"] - skipped["overheadBytes"] == 100 * 2 ** 20
    assert any("namespaceSelector leaves out" in each for each in skipped["assumptions"])
    assert vmfit.explain(choosy, annotated).item["overheadBytes"] == served["overheadBytes"]


@pytest.mark.parametrize("version, architecture, assumed", [
    ("v1.8.4", "arm64", True), ("v1.8.4", "amd64", False), ("v1.9.0", "arm64", False)])
def test_a_lock_limit_for_another_architecture_is_an_assumption(vmfit, version, architecture, assumed):
    item = vmfit.explain(kubevirt(version), vm(devices=gpus(), template={"architecture": architecture})).item
    assert ("one on arm64 grants 128Mi more" in str(item["assumptions"])) == assumed
