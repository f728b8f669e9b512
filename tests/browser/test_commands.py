"""Each command's page says what its JSON says."""
import pytest

from cli.manifests import DATA, MI, terms, vm

FIELD = DATA / "field"


def test_explain_draws_guest_terms_and_limit_to_scale(show, vmfit):
    limited = vm("limited", "1Gi", resources={"requests": {"memory": "1Gi"}, "limits": {"memory": "2Gi"}})
    item = vmfit.explain(limited).item
    page = show("explain", objects=[limited])
    assert page.column("Overhead") == [f"{item['overheadBytes'] // MI}Mi"]
    assert page.bars("Overhead") == [", ".join(f"{name} {size // MI}Mi" for name, size in terms(item).items())]

    box = {name: page.find(f"{page.cells('Memory')} .{name}").rect for name in ("guest", "overhead", "limit")}
    scale = (box["limit"]["x"] - box["guest"]["x"]) / item["pod"]["limits"]["memory"]
    assert box["guest"]["width"] == pytest.approx(item["guestBytes"] * scale, abs=2)
    assert box["overhead"]["width"] == pytest.approx(item["overheadBytes"] * scale, abs=2)
    assert page.texts(".over") == []


def test_explain_counts_replicas_and_states_its_assumptions(show):
    page = show("explain", "-f", "examples")
    assert page.figures == {"Pods": "7", "Guest memory": "40.1Gi", "Requested": "43.2Gi", "Refused or not sized": "0"}
    assert "webhook and node agent are installed" in page.find(".notes").text


def test_a_kata_guest_is_drawn_beyond_its_limit(show):
    page = show("check", "-f", FIELD / "kata-guest-larger-than-cgroup.yaml")
    assert page.bars("Memory") == ["guest 8Gi, limit 6.156Gi"]
    assert len(page.texts(".over")) == 1


def test_check_lists_each_finding_with_its_fix_and_errors_first(show, vmfit):
    findings = sorted(vmfit.check(FIELD).findings, key=lambda each: ["error", "warning", "note"].index(each["severity"]))
    page = show("check", "-f", FIELD)
    assert page.outcome.status == 1
    assert page.texts(page.cells("Finding")) == [f"{each['message']}Fix: {each['fix']}" for each in findings]
    page.choose("Severity", "warning")
    assert page.column("Rule") == [each["rule"] for each in findings if each["severity"] == "warning"]
    assert page.figures["Warnings"] == str(len(page.names)) != "0"


def test_check_tells_no_findings_from_nothing_checked(show, tmp_path):
    assert show("check", objects=[vm()]).texts(".empty") == ["No findings."]
    assert show("check", "-f", tmp_path).texts(".empty") == ["Nothing was checked."]
