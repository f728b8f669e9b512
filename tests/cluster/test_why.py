"""`why` against a cluster. Each refusal is the real API server's. Its Event is virt-controller's where that is real,
and is otherwise written here, in virt-controller's words."""

import json
import uuid
from datetime import datetime, timedelta, timezone

import pytest

from cluster.harness import StandInKubeVirt, eventually
from cluster.harness.objects import limit_range, resource, vm
from cluster.harness.running import Nodes

RBAC = "rbac.authorization.k8s.io"
VMI = "VirtualMachineInstance"


def why(cluster, namespace, *arguments, **options):
    done = cluster.vmfit("why", "vm/db", "-n", namespace, "-o", "json", *arguments, **options)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def set_quota(api, namespace, hard):
    api.create(resource("v1", "ResourceQuota", "quota", namespace, spec={"hard": hard}))
    eventually(lambda: api.get("ResourceQuota", "quota", namespace).get("status", {}).get("used"))


def report_refused_launcher(api, instance):
    metadata = instance["metadata"]
    refusal = eventually(lambda: api.refusal(StandInKubeVirt.launcher_of(instance)))
    soon = datetime.now(timezone.utc) + timedelta(seconds=2)
    api.create(resource("v1", "Event", f"db.{uuid.uuid4().hex}", metadata["namespace"], type="Warning",
                        reason="FailedCreate", message=f"Error creating pod: {refusal}",
                        lastTimestamp=soon.strftime("%Y-%m-%dT%H:%M:%SZ"),
                        involvedObject={"kind": VMI, **{key: metadata[key] for key in ("namespace", "name", "uid")}}))


def start_in_vain(api, kubevirt, namespace):
    machine = api.create(vm(namespace, run_strategy="Always"))
    if not kubevirt.real:
        template = machine["spec"]["template"]
        report_refused_launcher(api, api.create(resource("kubevirt.io/v1", VMI, "db", namespace, spec=template["spec"])))
    eventually(lambda: api.list("Event", namespace, fieldSelector="reason=FailedCreate"))


@pytest.mark.parametrize("obstacle, cause_id, words, fix", [
    ({"requests.memory": "2Gi"}, "quota-exceeded", "2Gi of guest, 276Mi of overhead and 35M for",
     "lower domain.memory.guest to 1738Mi"),
    ({"min": {"memory": "50M"}}, "limitrange-min", "minimum memory usage per Container is 50M", "guest-console-log"),
    ({"max": {"memory": "1Gi"}}, "vm-refused", "1Gi", "raise max.memory"),
    ({"maxLimitRequestRatio": {"cpu": "2"}}, "limitrange-ratio", "cpu max limit to request ratio", "cpu"),
    ({"default": {"memory": "1Gi"}}, "vm-refused", "1Gi", "raise default.memory"),
])
def test_a_refused_launcher_live_and_from_saved_events(cluster, api, namespace, kubevirt, obstacle, cause_id, words, fix):
    if cause_id == "quota-exceeded":
        set_quota(api, namespace, obstacle)
    else:
        api.create(limit_range(namespace, **obstacle))
    start_in_vain(api, kubevirt, namespace)

    cause = why(cluster, namespace)["causes"][0]
    assert (cause["trouble"], cause["source"]) == ("start", f"Event FailedCreate of {VMI} db")
    assert words in cause["message"] and fix in cause["fix"]
    assert cause["id"] == cause_id

    for events in ("events", "events.events.k8s.io"):
        saved = cluster.kubectl("get", f"{events},pods", "-n", namespace, "-o", "yaml").stdout
        assert [each["id"] for each in why(cluster, namespace, "-f", "-", stdin=saved)["causes"]] == [cause["id"]]


def test_a_migration_that_the_quota_has_no_room_for(cluster, api, namespace, kubevirt):
    set_quota(api, namespace, {"requests.memory": "4Gi"})
    with Nodes(cluster, kubevirt) as nodes:
        machine = nodes.run(vm(namespace))
        calm = why(cluster, namespace)
        assert (calm["state"], calm["causes"]) == ("Running", [])
        assert [(risk["id"], risk["trouble"]) for risk in calm["risks"]] == [("quota-exceeded", "migration")]

        machine.migrate()
        if not kubevirt.real:
            report_refused_launcher(api, machine.instance())
        eventually(lambda: api.list("Event", namespace, fieldSelector="reason=FailedCreate"))

        [cause] = why(cluster, namespace)["causes"]
        assert (cause["id"], cause["trouble"], cause["over"]) == ("quota-exceeded", "migration", False)
        assert "raise requests.memory to 4715Mi" in cause["fix"]


def test_it_names_the_kinds_that_it_may_not_read(cluster, api, namespace, kubevirt):
    set_quota(api, namespace, {"requests.memory": "2Gi"})
    start_in_vain(api, kubevirt, namespace)
    api.create(resource(f"{RBAC}/v1", "Role", "events", namespace,
                        rules=[{"apiGroups": ["events.k8s.io"], "resources": ["events"], "verbs": ["list"]}]))
    api.create(resource(f"{RBAC}/v1", "RoleBinding", "events", namespace, subjects=[{"kind": "User", "name": "reader"}],
                        roleRef={"apiGroup": RBAC, "kind": "Role", "name": "events"}))

    found = eventually(lambda: why(cluster, namespace, "--as", "reader"))
    assert [cause["id"] for cause in found["causes"]] == ["quota-exceeded"]
    assert {"VirtualMachine", "Pod", "KillRecord"} <= set(found["forbidden"]) and "Event" not in found["forbidden"]

    stranger = cluster.vmfit("why", "vm/db", "-n", namespace, "--as", "stranger")
    assert stranger.returncode == 2 and "not allowed to read" in stranger.stderr
