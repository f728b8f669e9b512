"""Quotas on objects and storage, quotas of other kinds, and limits that were meant for ordinary containers."""
import math

import pytest

from cli.manifests import (GI, HOTPLUGGED, MI, MIGRATES, ROOT_DISK, claim, data_volume, kubevirt, limit_range, pool, quota,
                           request_of, resource, storage_class, storage_profile, vm)

VMS, VMIS = "count/virtualmachines.kubevirt.io", "count/virtualmachineinstances.kubevirt.io"
STORAGE = "requests.storage"
HALTED = {"runStrategy": "Halted"}
RUNNING = {"printableStatus": "Running", "ready": True}
HTTP = {"http": {"url": "http://images.example/disk.qcow2"}}
CSI_DRIVER = resource("storage.k8s.io/v1", "CSIDriver", "csi.example")
WITH_FILE_SYSTEM = math.ceil(20 * GI * 1.06)
AAQ_API = "aaq.kubevirt.io/v1alpha1"


def of_class(name):
    return f"{name}.storageclass.storage.k8s.io/{STORAGE}"


def overruns(done):
    return [(each["object"]["name"], each["phase"], shortage["resource"], shortage["total"])
            for each in done.findings if each["rule"] == "quota-exceeded" for shortage in each["shortages"]]


def importing(source=None, **fields):
    return vm(template=ROOT_DISK, spec=data_volume("20Gi", source, **fields))


@pytest.mark.parametrize("objects, key, total, phase", [
    ([vm("on"), vm(spec=HALTED)], VMS, 2, "start"),
    ([vm("off", spec=HALTED), vm("on"), vm()], VMIS, 2, "start"),
    ([vm(template=MIGRATES)], "count/virtualmachineinstancemigrations.kubevirt.io", 1, "migration"),
    ([importing()], "count/datavolumes.cdi.kubevirt.io", 1, "start"),
    ([claim(), importing()], "persistentvolumeclaims", 2, "start"),
    ([importing(api="pvc")], STORAGE, 20 * GI, "start"),
    ([importing(volumeMode="Block")], STORAGE, 20 * GI, "start"),
    ([importing()], STORAGE, WITH_FILE_SYSTEM, "start"),
    ([importing(), storage_class("fast", default=True), storage_profile("fast", "ReadWriteMany", "Block")],
     of_class("fast"), 20 * GI, "start"),
    ([importing(api="pvc", storageClassName="fast"), claim(storageClassName="slow")], of_class("fast"), 20 * GI, "start"),
    ([importing(api="pvc"), claim(size="5Gi")], STORAGE, 25 * GI, "start"),
    # CDI's prime claim, its scratch claim, and both.
    ([importing(api="pvc"), storage_class("fast", default=True), CSI_DRIVER], STORAGE, 40 * GI, "import"),
    ([importing(HTTP, api="pvc")], STORAGE, 20 * GI + WITH_FILE_SYSTEM, "import"),
    ([importing(HTTP, api="pvc"), storage_class("fast", default=True), CSI_DRIVER], STORAGE, 40 * GI + WITH_FILE_SYSTEM,
     "import"),
    ([importing(HTTP, api="pvc", storageClassName="fast"),
      resource("cdi.kubevirt.io/v1beta1", "CDI", "cdi", spec={"config": {"scratchSpaceStorageClass": "slow"}})],
     of_class("slow"), WITH_FILE_SYSTEM, "import"),
    # The claim for TPM or EFI state, which a migration doubles unless it is shared.
    ([vm(devices={"tpm": {"persistent": True}}, template=MIGRATES)], STORAGE, 20 * MI, "migration"),
    ([vm(firmware={"bootloader": {"efi": {"persistent": True, "secureBoot": False}}}, template=MIGRATES),
      kubevirt(vmStateStorageClass="state"), storage_profile("state", "ReadWriteMany", "Filesystem")],
     of_class("state"), 10 * MI, "start"),
    # Each launcher has a pod that attaches its volumes.
    ([vm(template=HOTPLUGGED | MIGRATES)], "pods", 4, "migration"),
])
def test_a_quota_needs_exactly_this_much(vmfit, objects, key, total, phase):
    done = vmfit.check(*objects, quota({key: str(total - 1)}))
    assert (done.status, overruns(done)) == (1, [("vm", phase, key, total)])
    assert overruns(vmfit.check(*objects, quota({key: str(total)}))) == []


def test_objects_that_exist_are_counted_once(vmfit):
    full = quota({VMS: "1", STORAGE: "20Gi"}, used={VMS: "1", STORAGE: "20Gi"})
    assert vmfit.check({**importing(api="pvc"), "status": RUNNING}, full).findings == []
    assert overruns(vmfit.check(vm("new"), full)) == [("new", "start", VMS, 2)]


def test_each_replica_of_a_pool_has_its_own_disks(vmfit):
    [finding] = vmfit.check(pool(3, importing(api="pvc")), quota({STORAGE: "50Gi"})).findings
    assert "the claims of 1 of 3 new replicas" in finding["message"] and "raise requests.storage to 60Gi" in finding["fix"]


@pytest.mark.parametrize("ready, refused", [(2, True), (3, False)])
def test_only_the_ready_replicas_of_a_pool_have_pods(vmfit, ready, refused):
    machines = {**pool(3, vm()), "status": {"replicas": 3, "readyReplicas": ready}}
    done = vmfit.check(machines, quota({"pods": ready, VMS: 3}, used={"pods": ready, VMS: 3}))
    assert [each for each in overruns(done) if each[1] == "start"] == [("pool", "start", "pods", 3)] * refused


@pytest.mark.parametrize("is_default, named, refused", [(True, None, True), (False, None, False), (True, "high", False)])
def test_a_scope_sees_the_default_priority_class(vmfit, is_default, named, refused):
    scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["usual"]}]}
    classes = [resource("scheduling.k8s.io/v1", "PriorityClass", "usual", value=10, globalDefault=is_default),
               resource("scheduling.k8s.io/v1", "PriorityClass", "high", value=100)]
    done = vmfit.check(vm(template={"priorityClassName": named}), *classes, quota({"memory": "1Gi"}, scopeSelector=scope))
    assert overruns(done) == [("vm", "start", "memory", request_of(4))] * refused


@pytest.mark.parametrize("selector, metadata", [
    ({"labels": {"matchLabels": {"team": "a"}}}, {"labels": {"team": "a"}}),
    ({"annotations": {"openshift.io/requester": "ann"}}, {"annotations": {"openshift.io/requester": "ann"}}),
])
def test_a_cluster_resource_quota_is_shared_by_the_namespaces_that_it_selects(vmfit, selector, metadata):
    shared = resource("quota.openshift.io/v1", "ClusterResourceQuota", "team",
                      spec={"selector": selector, "quota": {"hard": {"requests.memory": "6Gi"}}})
    namespaces = [resource("v1", "Namespace", name, metadata=metadata if name != "other" else {})
                  for name in ("one", "other", "two")]
    machines = [vm(f"in-{name}", metadata={"namespace": name}) for name in ("one", "other", "two")]
    done = vmfit.check(shared, *namespaces, *machines)
    assert [each for each in overruns(done) if each[1] == "start"] == [("in-two", "start", "requests.memory", 2 * request_of(4))]
    assert {each["shortOf"]["kind"] for each in done.findings} == {"ClusterResourceQuota"}


@pytest.mark.parametrize("mode, key, counted", [
    (None, "requests.memory", request_of(4)),
    ("VmiPodUsage", "requests.memory", request_of(4)),
    ("VirtualResources", "requests.memory", 4 * GI),
    ("VirtualResources", "limits.memory", 4 * GI),
    ("DedicatedVirtualResources", "requests.memory/vmi", 4 * GI),
    ("DedicatedVirtualResources", "requests.instances/vmi", 1),
    ("DedicatedVirtualResources", "requests.memory", 0),
])
def test_what_aaq_counts_of_a_launcher(vmfit, mode, key, counted):
    settings = [resource(AAQ_API, "AAQ", "aaq", spec={"configuration": {"vmiCalculatorConfiguration": {"configName": mode}}})]

    def under(hard):
        budget = resource(AAQ_API, "ApplicationAwareResourceQuota", "budget", "tenant", spec={"hard": {key: str(hard)}})
        return overruns(vmfit.check(vm(template=MIGRATES), budget, *settings * bool(mode)))

    assert under(counted) == [], "the target of a migration costs nothing more"
    assert under(0) == [("vm", "start", key, counted)] * (counted > 0)


def cpu_limited(limit):
    return vm(cpu={"cores": 8}, resources={"limits": {"cpu": limit}})


def scratch(**rest):
    return vm(template={"volumes": [{"name": name, "emptyDisk": {"capacity": "5Gi"}} for name in "ab"]}, **rest)


@pytest.mark.parametrize("objects, rule, effect, words, fix", [
    ([cpu_limited("3999m")], "vcpus-throttled", "slows-guest", "its own CPU limit of 3999m is less than half of its 8 vCPUs",
     "set domain.resources.limits.cpu to 8"),
    ([vm(cpu={"cores": 8}), limit_range(default={"cpu": "1"})], "vcpus-throttled", "slows-guest",
     "a LimitRange's default CPU limit of 1 ", "set domain.resources.limits.cpu to 8"),
    ([scratch(resources={"limits": {"ephemeral-storage": "8Gi"}})], "ephemeral-storage-too-low", "risks-eviction",
     "its empty disks hold 10Gi, but its own limit", "set domain.resources.limits.ephemeral-storage to 11Gi"),
    ([scratch(), limit_range(default={"ephemeral-storage": "1Gi"})], "ephemeral-storage-too-low", "risks-eviction",
     "a LimitRange's default limit gives the pod 2Gi", "set domain.resources.limits.ephemeral-storage to 11Gi"),
])
def test_a_limit_that_does_not_suit_a_vm(vmfit, objects, rule, effect, words, fix):
    [finding] = vmfit.check(*objects).findings
    assert (finding["rule"], finding["severity"], finding["effect"]) == (rule, "warning", effect)
    assert words in finding["message"] and finding["fix"].startswith(fix)


@pytest.mark.parametrize("machine", [cpu_limited("4"), scratch(), scratch(resources={"limits": {"ephemeral-storage": "11Gi"}})])
def test_a_limit_that_does(vmfit, machine):
    assert vmfit.check(machine).findings == []
