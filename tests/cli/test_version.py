"""What vmfit says of itself."""
import re

import yaml


def test_version_names_the_releases_that_the_commands_take(vmfit):
    said = vmfit("version", "-o", "json").json
    assert vmfit("--version").out == f"vmfit {said['version']}\n"
    assert yaml.safe_load(vmfit("version", "-o", "yaml").out) == said
    assert f"(KubeVirt {said['defaultKubevirt']}," in vmfit("explain", "-f", "examples/db.yaml").out
    text = vmfit("version").out
    assert text.startswith(vmfit("--version").out) and "1.8.0 to 1.8.4" in text
    for each in said["kubevirt"]:
        sized = vmfit("explain", "-f", "examples/db.yaml", "--kubevirt-version", each["series"])
        assert f"(KubeVirt {each['newest']}," in sized.out and each["newest"] in text
    in_place = {each["series"]: each["resizeInPlace"] for each in said["kubevirt"]}
    assert [in_place[each] for each in ("1.5", "1.6", "1.9", "main")] == [False, True, True, False]


def test_the_help_starts_with_the_everyday_commands_and_fits_a_terminal(vmfit):
    text = vmfit("--help").out
    commands = re.findall(r"^  ([a-z][a-z-]+)  ", text, re.MULTILINE)
    assert commands[:2] == ["explain", "check"] and commands.index("version") < commands.index("webhook")
    assert max(map(len, text.splitlines())) <= 80
    assert vmfit("help").out == text and vmfit("help", "fit").out == vmfit("fit", "--help").out
    assert "did you mean check?" in vmfit("help", "chekc").err


def test_completion_needs_a_shell_that_it_knows(vmfit):
    for arguments in [[], ["tcsh"]]:
        done = vmfit("completion", *arguments)
        assert (done.status, done.out) == (2, "") and "zsh" in done.err
