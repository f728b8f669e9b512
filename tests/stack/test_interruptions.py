"""A resize that stands in each of its phases when the VM is evicted, or when vmfit is uninstalled."""

import contextlib

import pytest

from cluster.harness import ApiError
from cluster.harness.admission_policies import wait_for_policies
from cluster.harness.objects import resource

from .machines import CPU_LIMIT, GIB, MIB

PHASES = ["GrowingPod", "ChangingGuest", "ShrinkingPod", "Recording"]
STEP = 128 * MIB
VERSION = "admissionregistration.k8s.io/v1"
# What a phase does is done, and the controller's next step is refused. In Recording, that is the record itself.
STALL = """request.resource.resource == 'instancerecords' ?
    oldObject.spec.resize.phase != variables.phase || variables.phase == 'Recording' ||
    !(object.spec.resize.phase in ['ChangingGuest', 'ShrinkingPod', 'Recording']) :
    variables.phase != 'Recording' || !request.userInfo.username.endsWith(':vmfit-controller') ||
    object.status.memory.guestRequested == oldObject.status.memory.guestRequested"""


@contextlib.contextmanager
def stalled(api, machine, phase, guest):
    """The machine stands in this phase on its way to this size."""
    rule = {"apiGroups": ["vmfit.io", "kubevirt.io"], "apiVersions": ["*"], "operations": ["UPDATE"],
            "resources": ["instancerecords", "virtualmachineinstances"]}
    items = [resource(VERSION, "ValidatingAdmissionPolicy", "stall", spec={
                 "matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": STALL}],
                 "variables": [{"name": "phase", "expression": f"'{phase}'"}]}),
             resource(VERSION, "ValidatingAdmissionPolicyBinding", "stall",
                      spec={"policyName": "stall", "validationActions": ["Deny"]})]
    if phase == "ShrinkingPod":
        machine.resize_in_place(f"--memory={(guest + STEP) // MIB}Mi")
    try:
        for item in items:
            api.apply(item)
        wait_for_policies(api)
        machine.edit(guest=f"{guest // MIB}Mi")
        machine.wait_until(lambda: machine.progress().get("phase") == phase and
                           machine.progress()["asked"]["guestBytes"] == guest)
        yield
    finally:
        for item in items:
            api.delete(item)


def evict(api, machine):
    pod = machine.pod()["metadata"]
    with pytest.raises(ApiError, match="Eviction triggered evacuation"):
        api.request("POST", api.path("Pod", pod["name"], pod["namespace"]) + "/eviction",
                    resource("policy/v1", "Eviction", pod["name"], pod["namespace"]))


def test_an_eviction_in_each_phase(stack, boot):
    machine, guest = boot(domain=CPU_LIMIT), GIB
    for phase in PHASES:
        guest += STEP
        pods = len(machine.pods())
        with machine.moving(), stalled(stack.api, machine, phase, guest):
            evict(stack.api, machine)
            machine.wait_until(lambda: len(machine.pods()) > pods)
        machine.check_sizes(guest)


def test_an_uninstall_in_each_phase(stack, boot):
    machine, guest = boot(domain=CPU_LIMIT), GIB
    for phase in PHASES:
        guest += STEP
        stack.install()
        # What vmfit leaves undone, KubeVirt does by migration.
        with machine.moving(), stalled(stack.api, machine, phase, guest):
            if phase == "ShrinkingPod":
                with pytest.raises(AssertionError, match="vmfit-check-shrinks failed"):
                    stack.uninstall()
                stack.uninstall("--no-hooks")
            else:
                stack.uninstall()
            assert not machine.hold()
        machine.check_sizes(guest)
