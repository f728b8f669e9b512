"""What all reports share, tried on that of `explain`."""
import re
import subprocess

import pytest
from selenium.webdriver import Keys

from browser.page import HOSTILE
from cli.conftest import ROOT
from cli.manifests import DATA, typed_vm, vm

EXAMPLES = ("explain", "-f", "examples")
SIZES = [vm("vm-10", "512Mi"), typed_vm("missing", name="refused"), vm("vm-9", "16Gi"), vm("vm-11", "2Gi")]

# The colour of each text, and of the nearest background behind it.
COLOURS = """
const behind = (node) => {
  const colour = getComputedStyle(node).backgroundColor;
  return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
};
return [...document.querySelectorAll("body :not(script, noscript, option)")]
  .filter((node) => [...node.childNodes].some((child) => child.nodeType === Node.TEXT_NODE))
  .map((node) => [getComputedStyle(node).color, behind(node)]);
"""


def luminance(colour):
    channels = [int(each) / 255 for each in re.findall(r"\d+", colour)]
    linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def contrast(*colours):
    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


def is_dark(page):
    return luminance(page.find("body").value_of_css_property("background-color")) < 0.1


@pytest.mark.parametrize("title, first, second", [
    ("Guest", ["vm-9", "vm-11", "vm-10", "refused"], ["vm-10", "vm-11", "vm-9", "refused"]),
    ("Memory", ["vm-9", "vm-11", "vm-10", "refused"], ["vm-10", "vm-11", "vm-9", "refused"]),
    ("Name", ["refused", "vm-9", "vm-10", "vm-11"], ["vm-11", "vm-10", "vm-9", "refused"]),
])
def test_a_title_sorts_then_reverses_then_undoes(show, title, first, second):
    page = show("explain", objects=SIZES)
    for expected in first, second, ["vm-10", "refused", "vm-9", "vm-11"]:
        page.button(title).click()
        assert page.names == expected


def test_words_and_menus_filter_together_and_the_sums_follow(show):
    page = show(*EXAMPLES)
    page.choose("Namespace", "shop")
    assert (page.names, page.status) == (["db", "web"], "2 rows, filtered from 4")
    assert "guest 20Gi" in page.texts(".legend li")  # 16Gi, and two replicas of 2Gi
    page.filter("TPM virtual")
    assert page.names == ["db"] and "guest 16Gi" in page.texts(".legend li")
    page.filter("router")
    assert (page.names, page.status) == ([], "0 rows, filtered from 4")
    page.choose("Namespace", "")
    assert page.names == ["router"]


def test_the_keyboard_reaches_and_works_everything(show):
    page = show(*EXAMPLES)
    assert [page.press(Keys.TAB) for _ in range(2)] == ["Theme", "Filter Workloads"]
    assert page.press("r", Keys.TAB) == "Namespace"
    assert page.press(Keys.END, Keys.TAB * 4) == "Guest"
    assert page.press(Keys.ENTER, Keys.ENTER) == "Guest"
    assert page.names == ["web", "db"] and page.find("[aria-sort=ascending]").text == "Guest"
    assert page.press(Keys.TAB * 5, Keys.SPACE) == "web"
    assert page.find(":focus").value_of_css_property("outline-style") == "solid"
    assert page.find(":focus").get_attribute("aria-expanded") == "true" and "page-tables" in page.find(".detail").text
    assert page.press(Keys.ENTER) == "web" and page.texts(".detail") == []


@pytest.mark.parametrize("width", [1280, 320])
def test_a_screen_reader_finds_a_table_and_a_name_for_each_control(show, width):
    page = show(*EXAMPLES)
    page.emulate(width)
    nodes = [(each["role"]["value"], each.get("name", {}).get("value"))
             for each in page.driver.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"] if not each["ignored"]]
    assert {("table", "Workloads"), ("columnheader", "Guest"), ("rowheader", "db VirtualMachine"), ("cell", "16Gi"),
            ("image", "guest 16Gi, overhead 345Mi, helpers 33.38Mi")} <= set(nodes)
    assert all(name for role, name in nodes if role in ("button", "combobox", "searchbox", "image", "region"))


@pytest.mark.parametrize("scheme, other", [("light", "dark"), ("dark", "light")])
def test_both_themes_are_legible_and_the_menu_overrides_the_system(show, scheme, other):
    page = show("check", "-f", DATA / "field")
    page.emulate(scheme=scheme)
    page.find("[aria-expanded]").click()
    assert is_dark(page) == (scheme == "dark")
    assert min(contrast(*pair) for pair in page.run(COLOURS)) >= 4.5  # WCAG's level AA
    page.choose("Theme", other)
    assert is_dark(page) == (other == "dark")


@pytest.mark.parametrize("command", ["explain", "check"])
def test_a_narrow_screen_does_not_scroll_sideways(show, command):
    page = show(command, objects=[vm("n" * 253, "4096M"), *SIZES])
    page.emulate(320)
    page.find("[aria-expanded]").click()
    assert page.run("""return [document.documentElement, document.querySelector("section > .scrolls")]
                           .map((each) => each.scrollWidth - each.clientWidth)""") == [0, 0]


@pytest.mark.parametrize("command", ["explain", "check"])
def test_names_and_messages_stay_text(show, command):
    objects = [vm(name, "4096M", metadata={"namespace": name}) for name in [*HOSTILE, "a\u202eb\x00\n"]]
    page = show(command, objects=[*objects, typed_vm(HOSTILE[0]), vm("unreadable", HOSTILE[2])])
    page.run("for (const each of document.querySelectorAll('[aria-expanded]')) each.click()")
    assert {*HOSTILE, r"a\u202eb\x00\x0a"} <= set(page.names) & set(page.column("Namespace"))
    assert any(HOSTILE[0] in each for each in page.texts("td.prose"))
    assert page.outcome.status == 2 and "<img" in page.find(".notes.bad").text
    assert page.driver.title == f"vmfit {command}" and len(page.texts("script, img")) == 2
    page.choose("Namespace", HOSTILE[2])
    assert page.names == [HOSTILE[2]]


def test_the_policy_allows_no_other_markup_style_or_request(show):
    page = show(*EXAMPLES)
    refused = page.driver.execute_async_script("""
        const seen = new Set();
        addEventListener("securitypolicyviolation", (event) => {
          if (seen.add(event.effectiveDirective).size === 4) arguments[0]([...seen].sort());
        });
        try { document.body.innerHTML = "<b>"; } catch {}
        document.body.setAttribute("style", "color: red");
        new Image().src = "data:,";
        fetch("data:,").catch(() => {});""")
    assert refused == ["connect-src", "img-src", "require-trusted-types-for", "style-src-attr"]
    assert page.errors()
    page.requests()


def test_ten_thousand_vms(show, tmp_path):
    fleet = tmp_path / "fleet.yaml"
    fleet.write_bytes(subprocess.check_output([ROOT / "bench" / "fleet.py", "10000"]))
    page = show("explain", "-f", fleet)
    assert len(page.outcome.out) < 2_500_000 and len(page.texts("*")) < 3000
    assert (page.figures["Pods"], page.status) == ("10000", "1 to 50 of 10,000 rows")
    page.button("Previous").click()
    page.button("Next").click()
    assert page.names == [f"vm-{i}" for i in range(50, 100)]
    page.button("Name").click()
    page.button("Name").click()
    assert page.names[:2] == ["vm-9999", "vm-9998"]
    page.filter("vm-77")
    for _ in range(3):
        page.button("Next").click()
    assert (page.names[-1], page.status) == ("vm-77", "101 to 111 of 111 rows, filtered from 10,000")
    assert page.press(Keys.ENTER) == "Next"
