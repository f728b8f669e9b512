"""A guest with two vDPA devices, for which libvirt demands a lock limit of two guests and 1Gi."""

import re

from cluster.harness import eventually
from cluster.harness.objects import amount, container, pod, resources_of

from .kubelet import PATIENCE, Pod
from .launcher import AS_QEMU, GUEST, IMAGE, MIB, QEMU

NEED = 2 * GUEST + 1024 * MIB
STOCK = 8 * MIB
STARTED = "Domain 'guest' created"


def gate_timed_out(launcher):
    return any(kind == "Warning" and "vmfit's agent did not raise" in message
               for kind, _, message in launcher.events())


def check_that_the_gate_fits(node, launcher):
    """Its peak includes the runtime's start of it and of its probe."""
    text = node.run(f"cd {launcher.cgroup_of('vmfit-gate')}; echo peak $(cat memory.peak); echo limit $(cat memory.max); "
                    "cat memory.stat memory.events cpu.stat")
    figures = {name: int(value) for name, value in map(str.split, text.splitlines())}
    print("the gate:", {name: figures[name] for name in ("peak", "limit", "anon", "kernel", "file", "usage_usec")})
    assert figures["oom_kill"] == 0 and figures["peak"] < figures["limit"]


def test_without_the_agent_the_gate_opens_with_an_event_and_libvirt_refuses(node, deploy, launch):
    deploy(running=False, gateSeconds=5)
    launcher = launch()
    said = launcher.start_domain()

    assert re.search(rf"cannot limit locked memory of process \d+ to {NEED}: Operation not permitted", said)
    eventually(lambda: gate_timed_out(launcher))
    check_that_the_gate_fits(node, launcher)


def test_with_the_agent_it_starts_and_pins_its_ram_and_is_charged_for_one_guest(node, deploy, launch):
    agent = deploy()
    launcher = launch()
    assert STARTED in launcher.start_domain()
    assert launcher.lock_limit("compute", QEMU) == (NEED, NEED)
    eventually(lambda: "LockLimitRaised" in [reason for _, reason, _ in launcher.events()])

    # The boot ROM starts a network device, and the kernel pins all the guest's RAM for it.
    launcher.virsh("resume guest")
    eventually(lambda: agent.readings(launcher).get("locked_bytes", 0) >= GUEST, PATIENCE)
    launcher.virsh("suspend guest")

    check_that_the_gate_fits(node, launcher)
    kubevirt_overhead, policy = 268 * MIB, 32 * MIB
    request = amount(resources_of(launcher.now(), "compute")["requests"]["memory"])
    assert request == GUEST + kubevirt_overhead + policy
    stat = node.run(f"cat {launcher.cgroup}/memory.stat")
    assert GUEST < int(re.search(r"^anon (\d+)", stat, re.MULTILINE)[1]) < 2 * GUEST


def test_a_migration_target_is_gated_and_its_pod_ends_with_its_launcher(node, deploy, launch):
    deploy()
    launcher = launch(target=True)
    assert STARTED in launcher.start_domain()
    assert not gate_timed_out(launcher)

    node.run(f"kill -KILL {launcher.pid('compute', 'socat')}")
    eventually(lambda: launcher.now()["status"]["phase"] == "Failed", PATIENCE)
    assert launcher.status("vmfit-gate")["state"]["terminated"]["exitCode"] == 0


def test_look_alikes_get_nothing(node, kubevirt, deploy, launch, pods):
    deploy()
    named_qemu = {"image": IMAGE, "securityContext": AS_QEMU, "command": [
        "sh", "-c", "printf qemu-kvm >/proc/$$$$/comm; while :; do sleep 600; done"]}  # $$ is one $ here
    launcher = launch(helpers=[container("sidecar", **named_qemu)])
    copy = pod(launcher.namespace, [container("compute", {"cpu": "1m"}, **named_qemu)],
               automountServiceAccountToken=False)
    for key in ("labels", "annotations", "ownerReferences"):
        copy["metadata"][key] = launcher.created["metadata"][key]
    assert "only virt-controller" in node.api.refusal(copy)
    pods.append(impostor := Pod(node, node.create(copy, kubevirt.controller)))  # as if it were older than the policy
    impostor.wait_until_running("compute")

    assert STARTED in launcher.start_domain()
    assert launcher.lock_limit("sidecar", "qemu-kvm") == (STOCK, STOCK)
    assert impostor.lock_limit("compute", "qemu-kvm") == (STOCK, STOCK)


def test_twenty_starts_in_a_row_while_the_agent_is_killed_now_and_then(deploy, launch):
    agent = deploy()
    restarts = agent.status("agent")["restartCount"]
    moments = {3: "created", 7: "running", 11: "ready", 15: "running", 18: "created"}
    for number in range(20):
        launcher = launch()
        if moment := moments.get(number):
            if moment == "running":
                launcher.wait_until_running("compute")
            if moment == "ready":
                launcher.wait_for_handover()
            agent.kill()
        assert STARTED in launcher.start_domain(), f"start {number}"
        assert not gate_timed_out(launcher)
        launcher.delete()
        print(f"start {number} succeeded", flush=True)
    assert agent.status("agent")["restartCount"] == restarts + len(moments)


def test_the_limit_is_mended_and_has_room_for_hotplug_with_one_capability(node, deploy, launch):
    agent = deploy(sampleSeconds=0)
    assert re.search(r"CapEff:\s0*1000000\n", node.run(f"cat /proc/{agent.pid('agent', 'vmfit')}/status"))
    launcher = launch(memory={"maxGuest": str(2 * GUEST)})
    assert STARTED in launcher.start_domain()

    # libvirt gives QEMU what it needs at boot, whatever its own limit.
    after_hotplug = NEED + 2 * GUEST
    eventually(lambda: launcher.lock_limit("compute", QEMU) == (after_hotplug, after_hotplug), PATIENCE)
    node.run(f"prlimit --memlock={NEED}:{NEED} --pid {launcher.pid('compute', QEMU)}")  # as virt-handler may
    eventually(lambda: launcher.lock_limit("compute", QEMU) == (after_hotplug, after_hotplug), PATIENCE)

    dimm = f'<memory model="dimm"><target><size unit="b">{GUEST}</size><node>0</node></target></memory>'
    assert "Device attached successfully" in launcher.virsh("attach-device guest /dev/stdin", dimm)
