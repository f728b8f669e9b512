"""The packages are made once, from build/. A `Machine` has glibc, a shell and kubectl, and none of the build's libraries."""

import re
import subprocess
from pathlib import Path

import pytest

from cluster.harness import ROOT, ControlPlane, kubevirt_for, tool

BUILD = ROOT / "build"
BASE_URL = "https://downloads.example/vmfit"


def output_of(*command, **options):
    done = subprocess.run([str(word) for word in command], text=True, capture_output=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_of(*packages):
    return output_of("dpkg-query", "--listfiles", *packages).splitlines()


class Machine:
    """A mount namespace that shows only what was added. It shares the network, for a cluster on loopback."""

    def __init__(self):
        self.mounts = {"/examples": ROOT / "examples", "/proc": "/proc", "/tools/kubectl": tool("kubectl").resolve(),
                       "/bin/sh": "/bin/sh"}
        self.add_libraries_of("libc6")

    def add_libraries_of(self, *packages):
        self.mounts |= {file: file for file in files_of(*packages) if re.search(r"/lib[^/]*\.so|/ld-", file)}

    def run(self, *command, path):
        mounts = [word for inside, outside in self.mounts.items() for word in ("--ro-bind", outside, inside)]
        return subprocess.run(["bwrap", "--dev", "/dev", *mounts, "--clearenv", "--setenv", "PATH", f"{path}:/tools",
                               "--chdir", "/", *command], text=True, capture_output=True, timeout=120)


@pytest.fixture
def machine():
    return Machine()


@pytest.fixture(scope="session")
def version():
    return output_of(BUILD / "vmfit", "--version").split()[1]


@pytest.fixture(scope="session")
def explanation():
    return output_of(BUILD / "vmfit", "explain", "-f", "examples/", cwd=ROOT)


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist") / "a folder"
    made = output_of(ROOT / "scripts/package", "--output", folder, f"--base-url={BASE_URL}/", umask=0o077)
    assert set(map(Path, made.splitlines())) == set(folder.iterdir())
    return folder


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """What `cmake --install` makes."""
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as control_plane:
        kubevirt_for(control_plane).configure()
        yield control_plane
