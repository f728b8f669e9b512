"""The hook, fetched by the real pre-commit from a local git URL."""

import json
import shutil
import subprocess

import pytest

from cluster.harness import ROOT

from .conftest import output_of

QUOTA = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "budget", "namespace": "shop"},
         "spec": {"hard": {"requests.memory": "1Gi"}}}


class Repository:
    def __init__(self, folder, prefix):
        self.folder = folder
        self.environment = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(folder.parent), "KUBECONFIG": "/nonexistent"}
        folder.mkdir()
        self.run("git", "init")
        self.run("git", "config", "user.name", "test")
        self.run("git", "config", "user.email", "test@example.invalid")

    def run(self, *command):
        return output_of(*command, cwd=self.folder, env=self.environment)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def commit(self, *paths):
        self.run("git", "add", "--all", *paths)
        return subprocess.run(["git", "commit", "-m", "a change"], cwd=self.folder, env=self.environment, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


@pytest.fixture
def gated(tmp_path, prefix):
    """Takes the hook's arguments, and returns a repository with one VM."""
    source = Repository(tmp_path / "vmfit", prefix)
    (source.folder / "scripts").mkdir()
    for name in [".pre-commit-hooks.yaml", "scripts/pre-commit-hook"]:
        shutil.copy(ROOT / name, source.folder / name)
    source.commit()

    def make(*arguments):
        user = Repository(tmp_path / "user", prefix)
        user.write(".pre-commit-config.yaml", json.dumps({"repos": [{
            "repo": source.folder.as_uri(), "rev": source.run("git", "rev-parse", "HEAD").strip(),
            "hooks": [{"id": "vmfit-check", "args": arguments}]}]}))
        user.write("vms/the db.yaml", (ROOT / "examples/db.yaml").read_text())
        user.run("pre-commit", "install")
        return user
    return make


def test_a_new_quota_is_checked_against_a_vm_that_did_not_change(gated):
    user = gated()
    assert user.commit().returncode == 0
    user.write("quota.json", json.dumps(QUOTA))
    user.write("README", "The quota is not in this commit.")
    assert user.commit("README").returncode == 0
    refused = user.commit()
    assert refused.returncode == 1 and "vms/the db.yaml" in refused.stdout and "quota-exceeded" in refused.stdout


def test_flags_and_pathspecs_and_a_commit_that_only_deletes(gated):
    user = gated("--ignore", "quota-exceeded", "--", ":!chart")
    user.write("quota.json", json.dumps(QUOTA))
    user.write("chart/vm.yaml", "{{ if .Values.vm }}\nkind: VirtualMachine\n")
    assert user.commit().returncode == 0
    (user.folder / "vms/the db.yaml").unlink()
    assert "found no VM" in user.commit().stdout


@pytest.mark.parametrize("pathspecs, cause", [(["vms", "vsm"], "'vsm' did not match"), (["README"], "tracks no .yaml")])
def test_a_wrong_pathspec_fails_and_reads_no_cluster(gated, pathspecs, cause):
    user = gated("--", *pathspecs)
    user.write("README", "No manifest.")
    refused = user.commit()
    assert refused.returncode == 1 and cause in refused.stdout
