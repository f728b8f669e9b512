"""A resize that stands in each of its phases when the VM is evicted, or when vmfit is uninstalled."""

import contextlib
import json

import pytest

from cluster.harness import ApiError
from cluster.harness.admission_policies import wait_for_policies
from cluster.harness.objects import resource

from .machines import CPU_LIMIT, GIB, MIB, preferring

STEP = 128 * MIB
VERSION = "admissionregistration.k8s.io/v1"
# What a phase does is done, and the controller's next step is refused. In Recording, that is the record itself.
STALL = """request.resource.resource == 'instancerecords' ?
    oldObject.spec.resize.phase != variables.phase || variables.phase == 'Recording' ||
    !(object.spec.resize.phase in ['ChangingGuest', 'ShrinkingPod', 'Recording']) :
    variables.phase != 'Recording' || !request.userInfo.username.endsWith(':vmfit-controller') ||
    object.status.memory.guestRequested == oldObject.status.memory.guestRequested"""


@contextlib.contextmanager
def stalled(api, machines, guest):
    """Each of the machines, which are given by phase, stands in that phase on its way to this size."""
    phases = {machine.name: phase for phase, machine in machines.items()}
    name = "-".join(["stall", *phases])
    rule = {"apiGroups": ["vmfit.io", "kubevirt.io"], "apiVersions": ["*"], "operations": ["UPDATE"],
            "resources": ["instancerecords", "virtualmachineinstances"], "resourceNames": list(phases)}
    items = [resource(VERSION, "ValidatingAdmissionPolicy", name, spec={
                 "matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": STALL}],
                 "variables": [{"name": "phase", "expression": f"{json.dumps(phases)}[string(object.metadata.name)]"}]}),
             resource(VERSION, "ValidatingAdmissionPolicyBinding", name,
                      spec={"policyName": name, "validationActions": ["Deny"]})]
    if "ShrinkingPod" in machines:
        machines["ShrinkingPod"].resize_in_place(f"--memory={(guest + STEP) // MIB}Mi")
    try:
        for item in items:
            api.apply(item)
        wait_for_policies(api)
        for machine in machines.values():
            machine.edit(guest=f"{guest // MIB}Mi")
        for phase, machine in machines.items():
            machine.wait_until(lambda: machine.progress().get("phase") == phase and
                               machine.progress()["asked"]["guestBytes"] == guest)
        yield
    finally:
        for item in items:
            api.delete(item)


@contextlib.contextmanager
def migrating_to_size(machines, guest):
    with contextlib.ExitStack() as moves:
        for machine in machines:
            moves.enter_context(machine.moving())
        yield
    for machine in machines:
        machine.check_sizes(guest)


def evict(api, machine):
    pod = machine.pod()["metadata"]
    with pytest.raises(ApiError, match="Eviction triggered evacuation"):
        api.request("POST", api.path("Pod", pod["name"], pod["namespace"]) + "/eviction",
                    resource("policy/v1", "Eviction", pod["name"], pod["namespace"]))


def evict_in(stack, machines, guest):
    with migrating_to_size(machines.values(), guest), stalled(stack.api, machines, guest):
        pods = {machine: len(machine.pods()) for machine in machines.values()}
        for machine in pods:
            evict(stack.api, machine)
        for machine, count in pods.items():
            machine.wait_until(lambda: len(machine.pods()) > count)


def check_left_in(machines):
    """The uninstall has found them in these phases, and has left no hold. KubeVirt does the rest by migration."""
    for phase, machine in machines.items():
        assert machine.progress()["phase"] == phase and not machine.hold()


def uninstall_in(stack, machines, guest):
    with migrating_to_size(machines.values(), guest), stalled(stack.api, machines, guest):
        stack.uninstall()
        check_left_in(machines)


def uninstall_in_a_shrink(stack, shrinking, growing, guest):
    """The chart's hook refuses that, so it takes `--no-hooks`."""
    with migrating_to_size([*shrinking.values(), *growing.values()], guest), stalled(stack.api, shrinking, guest):
        with pytest.raises(AssertionError, match="vmfit-check-shrinks.*[Ff]ailed"):
            stack.uninstall()
        with stalled(stack.api, growing, guest):
            stack.uninstall("--no-hooks")
            assert stack.cluster.vmfit("release-holds").returncode == 0
            check_left_in(shrinking | growing)
        # virt-controller has passed the shrink on once, in vain, and does so again only at a change.
        shrinking["ShrinkingPod"].patch({"metadata": {"annotations": {"example.com/changed": "true"}}})


def test_an_eviction_and_an_uninstall_in_each_phase(stack, start):
    # One on each node, since a start or a migration keeps only one of them busy.
    started = [start(name=f"from-{node}", domain=CPU_LIMIT, **preferring(node)) for node in stack.nodes]
    first, second = (machine.wait_until_booted() for machine in started)

    evict_in(stack, {"GrowingPod": first, "ChangingGuest": second}, GIB + STEP)
    uninstall_in(stack, {"GrowingPod": first, "Recording": second}, GIB + 2 * STEP)
    stack.install()
    evict_in(stack, {"ShrinkingPod": first, "Recording": second}, GIB + 3 * STEP)
    uninstall_in_a_shrink(stack, {"ShrinkingPod": first}, {"ChangingGuest": second}, GIB + 4 * STEP)
