"""Each way to install, outside the checkout. krew is a stand-in that follows the manifest; kubectl is real."""

import hashlib
import re
import subprocess
import tarfile

import pytest
import yaml

from cluster.harness import ROOT, tool
from cluster.harness.objects import vm

from .conftest import BASE_URL, BUILD, files_of, output_of


def assert_explains(machine, explanation, *command, path):
    done = machine.run(*command, "explain", "-f", "examples/", path=path)
    assert (done.returncode, done.stdout) == (0, explanation), done.stderr


def assert_reads_a_cluster(machine, cluster, namespace, path):
    cluster.api.create(vm(cluster.create_namespace(namespace)))
    machine.mounts[cluster.folder] = cluster.folder
    done = machine.run("kubectl", "vmfit", "explain", "vm/db", "-n", namespace, "--kubeconfig", cluster.kubeconfig, path=path)
    assert done.returncode == 0 and f"VirtualMachine {namespace}/db" in done.stdout, done.stderr


@pytest.fixture(scope="module")
def tarball(dist):
    [only] = dist.glob("*.tar.gz")
    return only


@pytest.fixture(scope="module")
def unpacked(tarball, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    output_of("tar", "-xf", tarball, "-C", folder)
    return folder


@pytest.fixture(scope="module")
def deb(dist, version):
    [only] = dist.glob(f"vmfit_{version}_*.deb")
    return only


def test_the_machine_lacks_the_builds_libraries(machine):
    machine.mounts["/opt/vmfit"] = BUILD / "vmfit"
    assert "error while loading shared libraries" in machine.run("vmfit", "version", path="/opt").stderr


def test_cmake_install(prefix, explanation):
    path = {"PATH": f"{prefix}/bin:{tool('kubectl').parent}"}
    for command in [["vmfit"], ["kubectl", "vmfit"]]:
        assert output_of(*command, "explain", "-f", "examples/", cwd=prefix / "share/doc/vmfit", env=path) == explanation
    schemas = {file.name for file in (prefix / "share/vmfit/schemas").glob("*.json")}
    assert schemas and schemas == {file.name for file in ROOT.glob("schemas/*.json")}


def test_the_install_manifest_lists_every_file_under_destdir(tmp_path):
    output_of("env", f"DESTDIR={tmp_path}", "cmake", "--install", BUILD, "--prefix", "/opt/a b")
    installed = {f"/{file.relative_to(tmp_path)}" for file in tmp_path.rglob("*") if not file.is_dir()}
    assert "/opt/a b/share/man/man1/vmfit.1" in installed
    assert installed == set((BUILD / "install_manifest.txt").read_text().splitlines())


def test_the_tarball_needs_only_glibc(machine, unpacked, explanation):
    [machine.mounts["/opt/vmfit"]] = unpacked.iterdir()
    assert_explains(machine, explanation, "vmfit", path="/opt/vmfit/bin")
    assert_explains(machine, explanation, "kubectl", "vmfit", path="/opt/vmfit/bin")


def test_the_tarball_has_the_notice_of_each_library(unpacked):
    [top] = unpacked.iterdir()
    notices = (top / "NOTICES").read_text()
    packages = re.findall(r"^(\S+), built from ", notices, re.MULTILINE)
    covered = {file.rpartition("/")[2] for file in files_of(*packages)}
    assert "libcurl.so.4" in covered and {file.name for file in top.glob("lib/vmfit/*")} <= covered
    for name in re.findall(r"/usr/share/common-licenses/([\w.-]*\w)", notices):
        assert (top / "share/doc/vmfit/common-licenses" / name).is_file()


def test_the_docs_name_the_glibc_that_the_tarball_needs(unpacked):
    [top] = unpacked.iterdir()
    assert re.search(r"glibc [\d.]+ or later", (top / "NOTICES").read_text())[0] in (ROOT / "docs/install-cli.md").read_text()


def test_as_krew_installs_it(machine, dist, tarball, unpacked, version, explanation, cluster, tmp_path):
    spec = yaml.safe_load((dist / "vmfit.yaml").read_text())["spec"]
    [platform] = spec["platforms"]
    assert (spec["version"], platform["uri"]) == (f"v{version}", f"{BASE_URL}/{tarball.name}")
    assert platform["sha256"] == hashlib.sha256(tarball.read_bytes()).hexdigest()
    architecture = output_of("dpkg", "--print-architecture").strip()
    assert platform["selector"] == {"matchLabels": {"os": "linux", "arch": architecture}}
    with tarfile.open(tarball) as archive:
        assert all((entry.isreg() or entry.isdir()) and entry.mode & 0o004 for entry in archive)

    for move in platform["files"]:
        machine.mounts |= {f"/krew/store/{move['to']}/{file.name}": file for file in unpacked.glob(move["from"])}
    (tmp_path / "kubectl-vmfit").symlink_to(f"/krew/store/{platform['bin']}")
    machine.mounts["/krew/bin"] = tmp_path
    assert_explains(machine, explanation, "kubectl", "vmfit", path="/krew/bin")
    assert_reads_a_cluster(machine, cluster, "krew", path="/krew/bin")


def with_dependencies(field):
    """The installed packages that a Depends field brings in."""
    listing = output_of("dpkg-query", "-W", "-f", "${db:Status-Status}|${Package}|${Pre-Depends},${Depends}\n")
    installed = dict(line.split("|", 2)[1:] for line in listing.splitlines() if line.startswith("installed|"))
    found, fields = set(), [field]
    while fields:
        for name in set(re.findall(r"(?:^|[,|] ?)([\w.+-]+)", fields.pop())) & installed.keys() - found:
            found.add(name)
            fields.append(installed[name])
    return found


def test_the_deb_needs_only_what_it_depends_on(machine, deb, explanation, cluster, tmp_path):
    output_of("dpkg-deb", "--extract", deb, tmp_path)
    machine.mounts["/usr/bin"] = tmp_path / "usr/bin"
    machine.add_libraries_of(*with_dependencies(output_of("dpkg-deb", "--field", deb, "Depends")))
    assert_explains(machine, explanation, "vmfit", path="/usr/bin")
    assert_explains(machine, explanation, "kubectl", "vmfit", path="/usr/bin")
    assert_reads_a_cluster(machine, cluster, "deb", path="/usr/bin")
    assert "CLI11" in (tmp_path / "usr/share/doc/vmfit/copyright").read_text()
    assert (tmp_path / "usr/share/zsh/vendor-completions/_vmfit").is_file()


def test_the_image_has_all_that_it_loads(tmp_path, version):
    output_of(ROOT / "scripts/image", "--files-to", tmp_path)
    assert output_of("bwrap", "--ro-bind", tmp_path, "/", "/usr/bin/vmfit", "--version") == f"vmfit {version}\n"
    assert (tmp_path / "var/lib/dpkg/status.d/libcurl4").is_file() and (tmp_path / "usr/share/doc/libc6/copyright").is_file()


def test_the_chart_has_the_programs_version_and_renders_as_its_source(dist, version):
    chart = dist / f"vmfit-{version}.tgz"
    assert yaml.safe_load(output_of(tool("helm"), "show", "chart", chart))["appVersion"] == version
    rendered = [output_of(tool("helm"), "template", "vmfit", each, "--include-crds", "--kube-version=1.34.0")
                for each in (chart, ROOT / "deploy/helm/vmfit")]
    assert rendered[0] == rendered[1] and "kind: Deployment" in rendered[0]


def test_the_checksums_cover_every_file(dist):
    checked = output_of("sha256sum", "--check", "SHA256SUMS", cwd=dist, env={"LC_ALL": "C"})
    assert set(checked.splitlines()) == {f"{file.name}: OK" for file in dist.glob("vmfit*")}


@pytest.mark.parametrize("arguments, cause", [
    (["--base-url", "downloads.example"], "no http, https or file URL"), (["--output"], "needs a value"),
    (["deb"], "unknown argument deb")])
def test_bad_usage(arguments, cause):
    done = subprocess.run([ROOT / "scripts/package", *arguments], text=True, capture_output=True)
    assert done.returncode == 2 and cause in done.stderr
