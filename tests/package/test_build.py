"""The build's own guards, on a project of three layers, and what scripts/setup does to services."""

import os
import subprocess

import pytest

from cluster.harness import ROOT

from .conftest import output_of

LAYERS = "vmfit_layer(core/low)\nvmfit_layer(query/middle USES core/low)\nvmfit_layer(io/high USES query/middle)\n"


def configure(folder, body, *options):
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.25)\nproject(small CXX)\ninclude({ROOT}/cmake/Layer.cmake)\n{body}")
    return subprocess.run(["cmake", "-B", "build", "-G", "Ninja", *options], cwd=folder, text=True, capture_output=True)


def lay_out(folder):
    for layer in ["core/low", "query/middle", "io/high"]:
        (folder / "src" / layer).mkdir(parents=True)
        (folder / "src" / layer / "a.h").touch()
        (folder / "src" / layer / "a.cpp").touch()
    (folder / "src/io/high/a.cpp").write_text('#include "core/low/a.h"\n#include <unistd.h>\n')
    return folder


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = lay_out(tmp_path_factory.mktemp("layers"))
    assert configure(folder, LAYERS).returncode == 0
    output_of("ninja", "-C", folder / "build")
    return folder


@pytest.mark.parametrize("file, text, error", [
    ("query/middle/a.cpp", '#include "io/high/a.h"',
     "layer query/middle includes io/high/a.h of layer io/high; it may use core/low"),
    ("core/low/a.h", " # include <query/middle/a.h>",
     "layer core/low includes query/middle/a.h of layer query/middle; it may use no other"),
    ("core/low/a.cpp", '#include "../../io/high/a.h"', "includes ../../io/high/a.h, which hides its layer"),
    ("query/middle/a.h", "#include <sys/socket.h>", "layer query/middle does no I/O, but includes sys/socket.h"),
    ("core/low/a.h", "inline auto now() { return std::chrono::system_clock::now(); }",
     "layer core/low does no I/O, but calls _clock::now"),
])
def test_the_build_fails_until_the_layering_is_mended(project, file, text, error):
    (project / "src" / file).write_text(text + "\n")
    done = [subprocess.run(["ninja", "-C", project / "build"], text=True, capture_output=True) for _ in range(2)]
    (project / "src" / file).write_text("")
    assert all(each.returncode != 0 and f"src/{file}: error: {error}" in each.stdout for each in done), done[0].stdout
    output_of("ninja", "-C", project / "build")


@pytest.mark.parametrize("layers, error", [
    ("vmfit_layer(core/low USES io/high)\nvmfit_layer(io/high)", "Layer core/low uses io/high, which is not declared above it"),
    ("vmfit_layer(io/high)\nvmfit_layer(core/low USES io/high)", "Layer core/low uses io/high, which is in a later group"),
])
def test_a_link_against_the_layering_is_refused(tmp_path, layers, error):
    assert error in configure(lay_out(tmp_path), layers).stderr


@pytest.mark.parametrize("compiler, options, fatal", [
    ("12.2.0", [], True), ("14.2.0", [], False), ("14.2.0", ["-DVMFIT_WERROR=ON"], True)])
def test_warnings_are_errors_only_with_a_tested_compiler(tmp_path, compiler, options, fatal):
    posing = f"set(CMAKE_CXX_COMPILER_ID GNU)\nset(CMAKE_CXX_COMPILER_VERSION {compiler})\n"
    configure(lay_out(tmp_path), f"{posing}include({ROOT}/cmake/Compiler.cmake)\n{LAYERS}", *options)
    assert ("-Werror" in (tmp_path / "build/compile_commands.json").read_text()) == fatal


@pytest.mark.parametrize("as_setup_does", [True, False])
def test_a_service_is_not_enabled_by_setup_nor_by_a_later_upgrade(tmp_path, as_setup_does):
    """Debian's own helper, in a root of its own, called as debhelper's scripts call it."""
    (tmp_path / "lib/systemd/system").mkdir(parents=True)
    (tmp_path / "lib/systemd/system/small.service").write_text("[Install]\nWantedBy=multi-user.target\n")
    script = "if deb-systemd-helper --quiet was-enabled small.service; then deb-systemd-helper enable small.service; fi"
    for first in [f"{ROOT}/scripts/no-services:" if as_setup_does else "", ""]:
        output_of("sh", "-ec", script,
                  env={"PATH": first + os.defpath, "DPKG_ROOT": str(tmp_path), "DPKG_MAINTSCRIPT_PACKAGE": "small"})
    assert (tmp_path / "etc/systemd/system/multi-user.target.wants/small.service").is_symlink() != as_setup_does
