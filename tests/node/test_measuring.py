"""What the agent reports of a real QEMU in a real cgroup, against amounts that the test knows."""

import time

import pytest

from cluster.harness import eventually
from cluster.harness.objects import container

from .kubelet import PATIENCE, SAMPLE_SECONDS
from .launcher import GUEST, IMAGE, MIB

ADDED = 48 * MIB
# dd holds its block in memory until the pipe is read, which never happens.
HOLD = f"dd if=/dev/zero bs={ADDED} count=1 2>/dev/null | sleep 3600"


def settled(agent, launcher, unlike=None):
    """The readings, once two samples in a row agree."""
    def steady():
        first = agent.readings(launcher)
        time.sleep(2 * SAMPLE_SECONDS)
        second = agent.readings(launcher)
        assert "overhead_bytes" in first and "overhead_bytes" in second
        assert abs(first["overhead_bytes"] - second["overhead_bytes"]) < MIB / 4
        assert not unlike or abs(second["overhead_bytes"] - unlike["overhead_bytes"]) > ADDED / 2
        return second

    return eventually(steady, PATIENCE)


def test_overhead_follows_what_is_added_to_the_pod(deploy, launch):
    agent = deploy()
    helper = container("helper", image=IMAGE, volumeMounts=[{"name": "private", "mountPath": "/private"}],
                       command=["sh", "-c", f"until [ -e /private/go ]; do sleep 2; done; {HOLD}"])
    launcher = launch(helpers=[helper])
    assert "created" in launcher.start_domain(touched=True)
    before = settled(agent, launcher)
    assert before["guest_resident_bytes"] == pytest.approx(GUEST, rel=0.02)
    assert before["oom_kills_total"] == 0 and "memory_stalled_seconds_total" in before

    for what, script, in_compute in [
        ("a heap", f"({HOLD}) </dev/null >/dev/null 2>&1 &", True),
        ("a tmpfs file", f"head -c {ADDED} /dev/zero >/dev/shm/file", True),
        ("a helper container", "touch $XDG_RUNTIME_DIR/go", False),
    ]:
        launcher.spawn(script)
        after = settled(agent, launcher, unlike=before)
        change = {name: after[name] - before[name] for name in before}
        print(f"{what} of {ADDED} bytes: overhead {change['overhead_bytes']:+.0f}")
        assert change["overhead_bytes"] == pytest.approx(ADDED, rel=0.05), what
        assert change["room_under_request_bytes"] == pytest.approx(-ADDED, rel=0.05), what
        assert change["room_under_limit_bytes"] == pytest.approx(-ADDED * in_compute, abs=ADDED * 0.05), what
        before = after

    launcher.shell(f"head -c {ADDED} /dev/zero >$XDG_RUNTIME_DIR/cached")
    assert settled(agent, launcher)["overhead_bytes"] == pytest.approx(before["overhead_bytes"], abs=ADDED * 0.05)


def test_the_room_is_known_before_the_guest_has_touched_its_ram(deploy, launch):
    agent = deploy()
    launcher = launch()
    assert "created" in launcher.start_domain(touched=False)
    untouched = settled(agent, launcher)
    launcher.virsh("destroy guest")
    assert "created" in launcher.start_domain(touched=True)
    touched = settled(agent, launcher)

    print(untouched, touched)
    assert untouched["guest_resident_bytes"] < GUEST * 0.05 and touched["guest_resident_bytes"] > GUEST * 0.95
    assert untouched["room_under_limit_bytes"] == pytest.approx(touched["room_under_limit_bytes"], rel=0.05)
