"""A hold ends in time whatever is wrong with the controller. VMFIT_ALL_RIGHTS=1 takes each right away in turn."""

import copy
import os
import signal
import time

import pytest
import yaml

from cluster.harness import eventually
from cluster.harness.install import CHART, CONTROLLER
from cluster.harness.objects import vm

LEASE_SECONDS = 3
SOME_RIGHTS = [("patch", "virtualmachineinstances"), ("get", "virtualmachineinstances"), ("watch", "pods")]


def rights_in_the_chart():
    rules = (CHART / "templates/controller-rbac.yaml").read_text().split("rules:")[1].split("{{")[0]
    return [(verb, name) for rule in yaml.safe_load(rules) for name in rule["resources"] for verb in rule["verbs"]]


def take_away(api, verb, name):
    role = api.get("ClusterRole", CONTROLLER)
    rules = [{**copy.deepcopy(rule), "resources": [each]} for rule in role["rules"] for each in rule["resources"]]
    for rule in rules:
        rule["verbs"] = [each for each in rule["verbs"] if (each, rule["resources"]) != (verb, [name])]
    api.update({**role, "rules": [rule for rule in rules if rule["verbs"]]})


@pytest.fixture
def held(stage, namespace):
    """A VM whose resize waits for the kubelet, under a controller whose Lease, and so all its patience, is short."""
    vmfit = stage.install()
    stage.spoil()
    for replica in (vmfit.controllers[-1], vmfit.replicas[-1]):
        replica.process.signal(signal.SIGTERM if replica in vmfit.controllers else signal.SIGKILL)
        replica.process.wait()
    vmfit.start_controller(f"--lease-duration={LEASE_SECONDS}s", "--watch-period=1s").wait_until_ready()
    eventually(vmfit.leader)
    vmfit.start_replica(port=vmfit.port).wait_until_ready()
    vmfit.wait_until_called()
    machine = stage.run(vm(namespace))
    machine.kubelet, machine.report_lags = "Deferred", True  # so that nobody writes to the VMI
    machine.edit("4Gi")
    machine.reaches("GrowingPod")
    assert machine.hold()
    return machine


def gets_its_size(machine):
    machine.wait_until(lambda: not machine.hold(), timeout=10 * LEASE_SECONDS)
    machine.wait_until(lambda: machine.size() == (4 << 30, 2))


@pytest.mark.parametrize("verb, name", rights_in_the_chart() if os.environ.get("VMFIT_ALL_RIGHTS") else SOME_RIGHTS)
def test_a_controller_that_lacks_a_right(api, held, verb, name):
    take_away(api, verb, name)
    time.sleep(2)  # until each watch has been renewed
    held.kubelet = None
    gets_its_size(held)


def test_a_controller_that_is_gone(stage, held):
    stage.vmfit.controllers[-1].process.kill()
    gets_its_size(held)
    assert any("released a hold" in line["message"] for line in stage.vmfit.replicas[-1].logs())
