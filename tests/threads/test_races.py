"""Programs that were built with ThreadSanitizer. A test fails on any report, from any process that it starts."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("VMFIT_THREADS_BUILD", ROOT / "build/threads"))


@pytest.fixture
def run(tmp_path):
    """Reports go to files, because a daemon that is killed has no exit status to tell of them."""
    def run(*command):
        options = f"log_path={tmp_path}/report second_deadlock_stack=1"
        done = subprocess.run(command, env={**os.environ, "TSAN_OPTIONS": options, "VMFIT": BUILD / "vmfit"},
                              capture_output=True, text=True, check=False)
        if reports := "".join(path.read_text() for path in tmp_path.glob("report.*")):
            pytest.fail(reports, pytrace=False)
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
        return done.stdout

    return run


def test_a_race_in_a_program_that_is_killed_is_seen(run, tmp_path):
    subprocess.run(["clang++-19", "-fsanitize=thread", "-xc++", "-", "-o", tmp_path / "racy"], text=True, check=True, input="""
        #include <csignal>
        #include <thread>
        int shared;
        int main() { std::thread one([] { ++shared; }), other([] { ++shared; }); one.join(); other.join(); raise(SIGKILL); }""")
    with pytest.raises(pytest.fail.Exception, match="data race"):
        run(tmp_path / "racy")


def test_the_sanitizer_is_in_the_program(run):
    with pytest.raises(pytest.fail.Exception, match="Running under ThreadSanitizer"):
        run("sh", "-c", 'TSAN_OPTIONS="$TSAN_OPTIONS verbosity=1" "$VMFIT" --version')


@pytest.mark.parametrize("layer", ["io_kube", "io_daemon", "io_parallel", "app_webhook", "app_controller", "app_agent"])
def test_unit_tests(run, layer):
    """Those left out walk their own address space, in which the sanitizer has mapped terabytes. They have one thread."""
    run(BUILD / f"tests/unit_{layer}", "--gtest_brief=1", "--gtest_filter=-GuestMemoryTest.*")


@pytest.mark.parametrize("shape", ["as_stream", "as_list"])
def test_a_fleet_is_read_and_checked_in_parallel(run, tmp_path, monkeypatch, shape):
    monkeypatch.syspath_prepend(ROOT / "bench")
    import fleet

    (tmp_path / "fleet.yaml").write_text("".join(getattr(fleet, shape)(2000)))
    assert "2000" in run(BUILD / "vmfit", "check", "-f", tmp_path / "fleet.yaml").replace(",", "")


def test_a_short_soak(run):
    print(run(sys.executable, ROOT / "bench/soak.py", "--minutes=2", "--vms=20", "--owners=6"))
