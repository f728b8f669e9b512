"""VMs that start, migrate or grow while the webhook is away."""

import json
import time

import pytest

from cluster.harness import eventually
from cluster.harness.agent import metrics_token
from cluster.harness.objects import policy, vm

MIB = 1 << 20
METRIC = "vmfit_vm_overhead_missing_bytes"


@pytest.fixture
def rule(temporary):
    return temporary(policy("backup", memory={"perVM": "256Mi", "perVCPU": "10Mi"}))


def stop_webhook(stage):
    stage.vmfit.settle()
    stage.spoil()
    stage.vmfit.replicas[-1].process.kill()


def start_webhook(stage, *flags):
    replica = stage.vmfit.start_replica(*flags, port=stage.vmfit.port).wait_until_ready()
    stage.vmfit.wait_until_called()
    return replica


def named(cluster, namespace):
    """The VMs that check and doctor each name."""
    findings = json.loads(cluster.vmfit("check", "-n", namespace, "-o", "json").stdout)["findings"]
    verdicts = json.loads(cluster.vmfit("doctor", "-o", "json").stdout)["checks"]
    return ({each["object"]["name"] for each in findings if each["rule"] == "overhead-missing"},
            {name.removeprefix(f"{namespace}/") for each in verdicts if each["id"] == "missing-overhead"
             for name in each["objects"]})


def test_the_controller_gives_a_vm_what_the_webhook_missed_at_its_start_migration_or_hotplug(cluster, stage, namespace, rule):
    stage.install()
    time.sleep(1)  # times have whole seconds, and these VMs are to be younger than the policy
    whole, moved, grown = (stage.run(vm(namespace, name)) for name in ("whole", "moved", "grown"))
    stop_webhook(stage)
    started = stage.run(vm(namespace, "started"))
    moved.migrate()
    grown.edit(sockets=4)
    for machine in (moved, grown):
        machine.wait_until_migrated()

    for machine in (started, moved):
        machine.wait_until(lambda: machine.compute() == whole.compute(), timeout=20)
    assert started.stayed() and len(moved.migrations()) == 1
    assert moved.reaches("Resized") == "276Mi more overhead"
    grown.wait_until(lambda: grown.growth()["requests.memory"] == 2 * (8 + 10) * MIB, timeout=20)
    start_webhook(stage)
    assert named(cluster, namespace) == (set(), set())


def test_a_vm_that_is_older_than_a_policy_or_its_last_edit_is_left_as_it_is(api, cluster, stage, namespace, temporary):
    stage.install()
    edited = temporary(policy("edited", memory={"perVM": "100Mi"}, selector={"matchLabels": {"no": "vm"}}))
    machine = stage.run(vm(namespace))
    time.sleep(1)
    temporary(policy("new", memory={"perVM": "100Mi"}))
    api.patch(edited, {"spec": {"selector": None}})
    stage.vmfit.settle()
    machine.edit("4Gi")
    machine.is_resized_in_place("4Gi", 2)
    assert machine.growth() == {"requests.memory": 2048 * MIB}
    assert named(cluster, namespace) == (set(), set())


def test_without_the_controller_check_doctor_and_a_metric_name_them(api, cluster, stage, namespace, rule, tmp_path):
    stage.install(agents=False, enabled=False, writeStatus=False)
    _, moved = (stage.run(vm(namespace, name)) for name in ("whole", "moved"))
    stop_webhook(stage)
    stage.run(vm(namespace, "started"))
    moved.migrate()
    moved.wait_until_migrated()
    token = metrics_token(api)
    (tmp_path / "token").write_text(token)
    webhook = start_webhook(stage, f"--metrics-token-file={tmp_path}/token")

    assert named(cluster, namespace) == ({"started", "moved"}, {"started", "moved"})
    assert "276Mi of the overhead" in " ".join(cluster.vmfit("check", "vm/started", "-n", namespace).stdout.split())
    eventually(lambda: webhook.series(METRIC) == [({}, 2 * 276 * MIB)])
    assert webhook.series(METRIC, token) == [({"namespace": namespace, "vm": name}, 276 * MIB) for name in ("moved", "started")]
