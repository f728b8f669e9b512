"""Headless Chromium, on reports that the built program has just written."""
import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from browser.page import Page
from cli.conftest import vmfit  # noqa: F401

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage"]


def on_path(name):
    return shutil.which(name) or pytest.fail(f"{name} is not on PATH; `scripts/setup browser` installs it")


@pytest.fixture(scope="session")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = on_path("chromium")
    # It refuses to start as root with its sandbox.
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service(on_path("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def show(vmfit, chromium, tmp_path):  # noqa: F811
    """Runs a command with `-o html` and opens its report. No page may log an error or ask for anything."""
    page = Page(chromium)
    page.emulate()
    page.requests()
    file = tmp_path / "report.html"

    def run(*arguments, objects=()):
        stream = "\n".join(json.dumps(each) for each in objects)
        page.outcome = vmfit(*arguments, *(["-f", "-"] if objects else []), "-o", "html", stdin=stream)
        file.write_text(page.outcome.out)
        chromium.get(file.as_uri())
        assert page.requests() == {file.as_uri()}
        return page

    yield run
    assert page.errors() == []
    assert page.requests() <= {file.as_uri()}
