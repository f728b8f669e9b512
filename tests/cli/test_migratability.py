"""Whether a VM can migrate, and what follows for a drain and for the room that is kept."""
import pytest

from cli.manifests import (HOTPLUGGED, MIGRATES, MOUNTED, ROOT_DISK, claim, data_volume, gpus, instance_of, kubevirt, quota,
                           request_of, storage_class, storage_profile, vm, worker)

POD_NETWORK = {"networks": [{"name": "default", "pod": {}}]}
ALLOWS_BRIDGE = {"kubevirt.io/allow-pod-bridge-network-live-migration": ""}
RESERVED_LUN = vm(devices={"disks": [{"name": "data", "lun": {"reservation": True}}]}, template=MOUNTED)
VGPU = {"permittedHostDevices": {"mediatedDevices": [{"mdevNameSelector": "GRID T4-1Q", "resourceName": "example.com/gpu"}]}}
NO_INTERFACE = "it lists no interface, and so gets a bridge to the pod network"


def bound_by(template=None, annotations=None, **binding):
    return vm(devices={"interfaces": [{"name": "default", **binding}]}, template={**POD_NETWORK, **(template or {})},
              annotations=annotations)


def unlisted(template=None, **rest):
    return vm(devices={"interfaces": []}, template=template, **rest)


def host_disk(shared):
    return vm(template={"volumes": [{"name": "scratch", "hostDisk": {"path": "/disk.img", "type": "Disk", "shared": shared}}]})


def plugin(**registration):
    return kubevirt(network={"binding": {"fast": registration}})


def obstacle_of(vmfit, *objects):
    item = vmfit.explain(*objects).item
    assert (item["migrationTarget"] is None) == (item["migrationObstacle"] is not None)
    return item["migrationObstacle"]


@pytest.mark.parametrize("objects, obstacle", [
    ([vm()], None),
    ([unlisted()], NO_INTERFACE),
    ([unlisted(), kubevirt(network={"defaultNetworkInterface": "masquerade"})], None),
    ([vm(devices={"interfaces": [], "autoattachPodInterface": False})], None),
    ([bound_by(bridge={})], "it bridges the pod network"),
    ([bound_by(bridge={}, annotations=ALLOWS_BRIDGE)], None),
    ([bound_by(bridge={}, template={"networks": [{"name": "default", "multus": {"networkName": "lan"}}]})], None),
    ([bound_by(passtBinding={}), kubevirt(gates=["PasstBinding"])], None),
    ([bound_by(binding={"name": "fast"}), plugin()], "its binding plugin fast is not registered with `migration`"),
    ([bound_by(binding={"name": "fast"}), plugin(migration={})], None),
    ([vm(devices={"hostDevices": [{"name": "nic", "deviceName": "example.com/nic"}]})], "it has a host device"),
    ([vm(devices=gpus())], "it has a GPU"),
    ([vm(devices=gpus()), kubevirt("v1.9.0", ["VGPULiveMigration"], **VGPU)], None),
    ([vm(devices=gpus(2)), kubevirt("v1.9.0", ["VGPULiveMigration"], **VGPU)], "it has a GPU"),
    ([vm(devices=gpus()), kubevirt("v1.8.4", ["VGPULiveMigration"], **VGPU)], "it has a GPU"),
    ([vm(launchSecurity={"sev": {}}, firmware={"bootloader": {"efi": {"secureBoot": False}}})], "it is encrypted"),
    ([RESERVED_LUN, kubevirt("v1.8.4", ["PersistentReservation"])], "it has a LUN with a SCSI reservation"),
    ([RESERVED_LUN, kubevirt("v1.9.0", ["PersistentReservation"])], None),
    ([vm(features={"hypervPassthrough": {"enabled": True}})], "it passes Hyper-V features through"),
    ([vm(features={"hypervPassthrough": {"enabled": False}})], None),
    ([vm(template=MOUNTED), claim()], None),
    ([vm(template=MOUNTED), claim(access="ReadWriteOnce")], "its claim data is ReadWriteOnce"),
    ([vm(template=MOUNTED), claim(access="ReadOnlyMany")], "its claim data is ReadOnlyMany"),
    ([vm(template=HOTPLUGGED), claim(access="ReadWriteOnce")], "its claim data is ReadWriteOnce"),
    ([vm(template=ROOT_DISK, spec=data_volume(accessModes=["ReadWriteOnce"]))], "its claim root is ReadWriteOnce"),
    ([host_disk(shared=False)], "its hostDisk scratch is not shared"),
    ([host_disk(shared=True)], None),
    ([vm(cpu={"dedicatedCpuPlacement": True}, memory={"hugepages": {"pageSize": "2Mi"}},
         devices={"tpm": {"persistent": True}})], None),
])
def test_each_obstacle(vmfit, objects, obstacle):
    assert obstacle_of(vmfit, *objects) == obstacle


@pytest.mark.parametrize("written, obstacle", [
    ({}, "its claim root is ReadWriteOnce"),
    ({"storageClassName": "shared"}, None),
    ({"accessModes": ["ReadWriteMany"]}, None),
])
def test_the_storage_profile_gives_the_access_mode_that_is_not_written(vmfit, written, obstacle):
    storage = [storage_class("local", default=True), storage_profile("local", "ReadWriteOnce", "Filesystem"),
               storage_class("shared"), storage_profile("shared", "ReadWriteMany", "Block")]
    assert obstacle_of(vmfit, vm(template=ROOT_DISK, spec=data_volume(**written)), *storage) == obstacle


def test_an_unknown_access_mode_is_an_assumption(vmfit):
    objects = [kubevirt(), vm(template=MOUNTED | MIGRATES), worker("a"), worker("b")]
    assert vmfit.check(*objects).json["assumptions"] == [
        "claims whose access mode is not given are ReadWriteMany, as a migration needs"]
    assert vmfit.check(*objects, claim()).json["assumptions"] == []


@pytest.mark.parametrize("machine, status, obstacle", [
    (bound_by(bridge={}), "True", None),
    (vm(), "False", "its condition LiveMigratable is false: no host model"),
])
def test_the_condition_of_a_vmi_wins(vmfit, machine, status, obstacle):
    conditions = [{"type": "LiveMigratable", "status": status, "message": "no host model"}]
    assert obstacle_of(vmfit, instance_of(machine, "a", conditions=conditions)) == obstacle


@pytest.mark.parametrize("own, default, severity, words", [
    (None, None, None, ""),
    ("None", "LiveMigrate", None, ""),
    ("LiveMigrateIfPossible", "LiveMigrate", None, ""),
    (None, "LiveMigrateIfPossible", None, ""),
    ("LiveMigrate", None, "error", f"its evictionStrategy is LiveMigrate, but it cannot migrate, because {NO_INTERFACE}"),
    (None, "LiveMigrate", "error", "the cluster's evictionStrategy is LiveMigrate"),
    ("External", None, "note", "waits until another controller removes it"),
])
def test_which_strategy_blocks_a_drain(vmfit, own, default, severity, words):
    done = vmfit.check(unlisted({"evictionStrategy": own}), kubevirt(evictionStrategy=default))
    found = [each for each in done.findings if each["phase"] == "migration"]
    assert [(each["rule"], each["severity"], each["effect"]) for each in found] == (
        [("blocks-drain", severity, "blocks-drain")] if severity else [])
    assert all(words in each["message"] for each in found) and done.status == (severity == "error")


def test_either_fix_ends_the_blocking(vmfit):
    [finding] = vmfit.check(unlisted(MIGRATES)).findings
    assert finding["fix"] == ("list the pod network, and an interface with `masquerade: {}`; or set evictionStrategy to "
                              "LiveMigrateIfPossible, so that a drain stops the VM")
    for mended in [vm(template=MIGRATES), unlisted({"evictionStrategy": "LiveMigrateIfPossible"})]:
        assert vmfit.check(mended).findings == []


def test_a_stopped_vm_blocks_no_drain_yet(vmfit):
    assert vmfit.check(unlisted(MIGRATES, spec={"runStrategy": "Halted"})).verdicts == [("blocks-drain", "warning", "migration")]


@pytest.mark.parametrize("access, pods", [("ReadWriteMany", 2), ("ReadWriteOnce", 1)])
def test_no_room_is_kept_for_a_migration_that_cannot_happen(vmfit, access, pods):
    objects = [vm(template={**MOUNTED, "evictionStrategy": "LiveMigrateIfPossible"}), claim(access=access)]
    [needed] = vmfit.on("fit", objects, ["--only", "quota"]).json["quotas"]
    assert (needed["hard"]["pods"], needed["hard"]["requests.memory"]) == (str(pods), str(pods * request_of(4)))
    assert vmfit.check(*objects, quota({"pods": 1})).verdicts == [("quota-exceeded", "error", "migration")] * (pods - 1)
    assert vmfit.check(*objects, worker("a"), worker("b", "2Gi")).verdicts == [
        ("node-too-small", "error", "migration")] * (pods - 1)
