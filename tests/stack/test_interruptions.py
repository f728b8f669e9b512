"""A resize that stands in each of its phases when the VM is evicted, or when vmfit is uninstalled."""

import contextlib

import pytest

from cluster.harness import ApiError
from cluster.harness.admission_policies import wait_for_policies
from cluster.harness.objects import resource

from .machines import GIB, MIB

PHASES = ["GrowingPod", "ChangingGuest", "ShrinkingPod", "Recording"]
GROWN = GIB + 128 * MIB
VERSION = "admissionregistration.k8s.io/v1"
# Each VM has the name of its phase. What the phase does is done, and the controller's next step is refused.
STALL = """request.resource.resource == 'instancerecords' ?
    oldObject.spec.resize.phase.lowerAscii() != object.metadata.name || object.metadata.name == 'recording' ||
    !(object.spec.resize.phase in ['ChangingGuest', 'ShrinkingPod', 'Recording']) :
    object.metadata.name != 'recording' || !request.userInfo.username.endsWith(':vmfit-controller') ||
    object.status.memory.guestRequested == oldObject.status.memory.guestRequested"""


@contextlib.contextmanager
def stalled(api, machines):
    """Each stands in its phase, on the way to the size that this yields for it."""
    rule = {"apiGroups": ["vmfit.io", "kubevirt.io"], "apiVersions": ["*"], "operations": ["UPDATE"],
            "resources": ["instancerecords", "virtualmachineinstances"]}
    items = [resource(VERSION, "ValidatingAdmissionPolicy", "stall",
                      spec={"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": STALL}]}),
             resource(VERSION, "ValidatingAdmissionPolicyBinding", "stall",
                      spec={"policyName": "stall", "validationActions": ["Deny"]})]
    machines["ShrinkingPod"].resize_in_place(f"--memory={GROWN + 128 * MIB >> 20}Mi")
    try:
        for item in items:
            api.apply(item)
        wait_for_policies(api)
        for machine in machines.values():
            machine.edit(guest=f"{GROWN >> 20}Mi")
        for phase, machine in machines.items():
            machine.wait_until(lambda: machine.progress().get("phase") == phase)
        yield
    finally:
        for item in items:
            api.delete(item)


@pytest.fixture
def machines(start):
    started = {phase: start(name=phase.lower()) for phase in PHASES}
    return {phase: machine.wait_until_booted() for phase, machine in started.items()}


def evict(api, machine):
    pod = machine.pod()["metadata"]
    with pytest.raises(ApiError, match="Eviction triggered evacuation"):
        api.request("POST", api.path("Pod", pod["name"], pod["namespace"]) + "/eviction",
                    resource("policy/v1", "Eviction", pod["name"], pod["namespace"]))


def test_an_eviction_in_each_phase(stack, machines):
    with contextlib.ExitStack() as moves:
        for machine in machines.values():
            moves.enter_context(machine.moving())
        with stalled(stack.api, machines):
            for machine in machines.values():
                evict(stack.api, machine)
            for machine in machines.values():
                machine.wait_until(lambda: len(machine.pods()) > 1)
    for machine in machines.values():
        machine.check_sizes(GROWN)


def test_an_uninstall_in_each_phase(stack, machines):
    with contextlib.ExitStack() as moves:
        for machine in machines.values():
            moves.enter_context(machine.moving())
        with stalled(stack.api, machines):
            stack.uninstall()
        assert not any(machine.hold() for machine in machines.values())
        # What vmfit has left undone, KubeVirt does by migration.
    for machine in machines.values():
        machine.check_sizes(GROWN)
