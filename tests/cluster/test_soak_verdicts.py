"""Each verdict of bench/soak.py can fail. The `threads` tier runs the soak itself."""

import importlib
import json
import time
from types import SimpleNamespace

import pytest

from cluster.harness import ROOT
from cluster.harness.objects import condition, container, pod, vmi
from cluster.harness.virt_controller import HOLD

MIB, GIB = 1 << 20, 1 << 30


@pytest.fixture
def soak(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    importlib.import_module("soaking.summary")
    return importlib.import_module("soaking")


def life(samples, **rise):
    first = {"MiB": 40, "threads": 12, "descriptors": 20}
    return [{unit: start + rise.get(unit, 0) * n / samples for unit, start in first.items()} for n in range(samples)]


@pytest.mark.parametrize("lives, flat", [
    ([life(30), life(500), life(30)], True),
    ([life(30), life(500, MiB=4), life(30)], True),
    ([life(30), life(500, MiB=10), life(30)], False),
    ([life(30), life(500, threads=5), life(30)], False),
    ([life(30), life(500, descriptors=20), life(30)], False),
    ([life(30), life(500), life(30, MiB=8)], False)])
def test_a_rise_is_a_miss(soak, capsys, lives, flat):
    assert soak.summary.summarize(soak.journal.Journal(1), {"webhook": lives}) == flat
    assert f"{'ok' if flat else 'MISSED':12}memory" in capsys.readouterr().out


def test_short_lives_are_not_called_flat_and_too_many_migrations_are_a_miss(soak, capsys):
    journal = soak.journal.Journal(1)
    journal.counts.update({soak.owner.UNDISTURBED: 100, soak.owner.IN_PLACE: 89})
    assert not soak.summary.summarize(journal, {"webhook": [life(10), life(10)]})
    printed = capsys.readouterr().out
    assert "not judged  memory" in printed and "MISSED      nine in ten" in printed


def test_patience_runs_out_only_while_all_parts_are_up(soak):
    journal = soak.journal.Journal(patience=0.01)
    journal.went_down("controller")
    since = time.monotonic()
    time.sleep(0.02)
    assert not journal.is_overdue(since) and journal.was_away(since) and not journal.was_away(since, "webhook")
    journal.came_back()
    time.sleep(0.02)
    assert journal.is_overdue(since)


@pytest.mark.parametrize("wrong", [None, "hold", "pending", "addedOverhead", "ledger.growth", "spec", "status", "domain", "pod",
                                   "pod in force", "cgroup"])
def test_one_byte_too_many_fails_the_audit(soak, wrong):
    def size(key, right):
        return right + (key == wrong)

    expected = soak.expectation.Expectation("burstable", False, 30 * MIB, 3 * GIB, given={"annotation/backup": 20 * MIB})
    ledger = {"total": 20 * MIB, "shares": expected.given,
              "growth": {"annotation/backup": size("ledger.growth", 10 * MIB)}}
    reserved = {"addedOverhead": size("addedOverhead", 20 * MIB)}
    instance = vmi("any", annotations={"vmfit.io/ledger": json.dumps(ledger), **({HOLD: "vmfit"} if wrong == "hold" else {})},
                   memory={"guest": size("spec", 3 * GIB), "reservedOverhead": reserved})
    instance["status"] = {"memory": {"guestRequested": size("status", 3 * GIB)}, "currentCPUTopology": {"sockets": 2},
                          "conditions": [condition("HotMemoryChange" if wrong == "pending" else "Ready")]}
    asked, in_force = (container("compute", {"cpu": "200m", "memory": size(key, 3 * GIB + (276 + 30) * MIB)})
                       for key in ("pod", "pod in force"))
    launcher = {**pod("any", [asked]), "status": {"containerStatuses": [in_force]}}

    observed = soak.expectation.observed_numbers(instance, launcher, (size("domain", 3 * GIB), 2),
                                                 str(GIB) if wrong == "cgroup" else "max")
    assert list(soak.expectation.differences(expected.numbers(live=0), observed)) == [wrong] * bool(wrong)


@pytest.mark.parametrize("away, beyond, excused", [("webhook", 0, True), ("webhook", 1, False), ("controller", 0, False)])
def test_a_share_may_be_made_up_only_in_full_and_after_the_webhook_was_away(soak, away, beyond, excused):
    journal = soak.journal.Journal(1)
    administrator = SimpleNamespace(at_start=SimpleNamespace(values_since=lambda _: [GIB]))
    owner = soak.owner.Owner("owner", SimpleNamespace(api=None), None, administrator, journal, seed=1)
    owner._begin()
    owner._started, owner._expected = owner._since, soak.expectation.Expectation("guaranteed", False, 0)
    journal.went_down(away)

    growth = GIB + soak.expectation.PER_VCPU * soak.expectation.BOOT_SOCKETS + beyond
    owner._allow_for_a_share_that_was_made_up(growth)
    assert (owner._expected.for_sockets, journal.counts.total()) == ((growth, 1) if excused else (0, 0))
