"""scripts/cluster-tools, on a machine that has none of the programs. A stand-in plays curl."""

import hashlib
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from cluster.harness import ROOT

PROGRAMS = ["etcd", "helm", "kube-apiserver", "kube-controller-manager", "kubectl"]
UTILITIES = "awk bash cat cut dirname flock gzip install ln mkdir mktemp realpath rm sed sha256sum tar uname"

# Serves a folder: a program, an archive, or the checksum of either.
CURL = """#!/usr/bin/env bash
url=${!#}
case $url in
  *SHA256SUMS | *.sha256sum) cat "$RELEASES/archive.sum" ;;
  *.sha256) cat "$RELEASES/program.sum" ;;
  *.tar.gz) cat "$RELEASES/archive" >"${url##*/}" ;;
  *) cat "$RELEASES/program" >"${url##*/}" ;;
esac
"""


@pytest.fixture
def machine(tmp_path):
    (tmp_path / "bin").mkdir()
    for name in UTILITIES.split():
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    (tmp_path / "bin/curl").write_text(CURL)
    (tmp_path / "bin/curl").chmod(0o755)

    (tmp_path / "program").write_text("a program")
    with tarfile.open(tmp_path / "archive", "w:gz") as archive:
        for name in ["etcd", "helm"]:
            archive.add(tmp_path / "program", f"release/{name}")
    for name in ["program", "archive"]:
        (tmp_path / f"{name}.sum").write_text(hashlib.sha256((tmp_path / name).read_bytes()).hexdigest())
    return tmp_path


def cluster_tools(machine):
    env = {"PATH": str(machine / "bin"), "HOME": str(machine), "RELEASES": str(machine)}
    return subprocess.run([ROOT / "scripts/cluster-tools"], env=env, text=True, capture_output=True)


def test_releases_are_downloaded_once(machine):
    folder = Path(cluster_tools(machine).stdout.strip())
    assert {path.name: path.read_text() for path in folder.iterdir()} == dict.fromkeys(PROGRAMS, "a program")

    (machine / "bin/curl").unlink()
    assert cluster_tools(machine).stdout.strip() == str(folder)


def test_a_wrong_checksum_is_a_failure_and_installs_nothing(machine):
    (machine / "program").write_text("another program")
    result = cluster_tools(machine)
    assert result.returncode != 0 and result.stdout == "" and "did NOT match" in result.stderr
    assert not list(machine.glob(".cache/**/kube-apiserver"))
