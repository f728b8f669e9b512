"""A quota's status counts a running VM's pod as it is, and a file or an edit asks for a larger one."""

import json

import pytest

from cluster.harness.api import ApiError
from cluster.harness.objects import container, pod, resource, vm


@pytest.fixture
def machine(cluster, api, namespace, kubevirt):
    """A 2Gi VM and 4Gi of other pods, under a quota of 12Gi."""
    cluster.set_quota(namespace, {"requests.memory": "12Gi"})
    api.create(pod(namespace, [container("main", {"memory": "4Gi"})]))
    kubevirt.start(vm(namespace))
    return api.get("VirtualMachine", "db", namespace)


def test_check_charges_the_growth(cluster, namespace, machine):
    def faults(*objects):
        done = cluster.vmfit("check", "-f", "-", "--live", "-o", "json", stdin="".join(map(json.dumps, objects)))
        return [(each["object"]["name"], each["phase"], each["message"]) for each in json.loads(done.stdout)["findings"]
                if each["rule"] == "quota-exceeded" and each["phase"] != "hotplug"]

    def grown(guest, name="db"):
        return vm(namespace, name, "Always", guest=guest)

    assert faults(grown("3Gi")) == []
    assert [each[:2] for each in faults(grown("4Gi"))] == [("db", "migration")]
    [(_, phase, message)] = faults(grown("8Gi"))
    assert phase == "start" and "the launcher pod at its new size" in message and "8Gi of 12Gi is free" in message
    assert ("new", "start") not in [each[:2] for each in faults(grown("4Gi", "new"), grown("2Gi"))]
    assert ("new", "start") in [each[:2] for each in faults(grown("4Gi", "new"), grown("4Gi"))]

    same_quota = resource("v1", "ResourceQuota", "quota", namespace, spec={"hard": {"requests.memory": "12Gi"}})
    assert [each[:2] for each in faults(same_quota, grown("8Gi"))] == [("db", "start")]


def test_the_webhook_charges_the_growth(api, namespace, install, machine):
    def edit(guest):
        return api.patch(machine, {"spec": {"template": {"spec": {"domain": {"memory": {"guest": guest}}}}}}, dry_run=True)

    api.patch(api.get("Namespace", namespace), {"metadata": {"labels": {"vmfit.io/enforce": "true"}}})
    api.patch(machine, {"status": {"ready": True, "printableStatus": "Running"}}, "status")
    install()
    assert not [each for each in edit("3Gi").warnings if "quota-exceeded" in each]
    assert [each for each in edit("4Gi").warnings if "[quota-exceeded, migration]" in each]
    with pytest.raises(ApiError, match="no room for the launcher pod at its new size.*8Gi of 12Gi is free"):
        edit("8Gi")


def test_the_webhook_says_when_it_cannot_know_the_running_size(api, install, machine):
    def edit(guest):
        return api.patch(machine, {"spec": {"template": {"spec": {"domain": {"memory": {"guest": guest}}}}}})

    edit("6Gi")
    waiting = [{"type": "RestartRequired", "status": "True"}]
    api.patch(machine, {"status": {"ready": True, "printableStatus": "Running", "conditions": waiting}}, "status")
    install()
    assert [each for each in edit("9Gi").warnings if "its quota may have no room" in each]
