"""The installed completion scripts in the real shells, and the manual page in the real formatter."""

import os
import re
import shlex

import pexpect
import pytest

from cluster.harness import tool

from .conftest import output_of

# What is typed, and the line after one Tab.
LINES = [
    ("vmfit expl", "vmfit explain"),
    ("vmfit help expl", "vmfit help explain"),
    ("vmfit check --fail", "vmfit check --fail-on"),
    ("vmfit check -R --fail-on w", "vmfit check -R --fail-on warning"),
    ("vmfit check -o sa", "vmfit check -o sarif"),
    ("vmfit check --output=sa", "vmfit check --output=sarif"),
    ("vmfit check --kubevirt-version 1.8", "vmfit check --kubevirt-version 1.8.4"),
    ("vmfit check --ignore unknown-field,quota-exc", "vmfit check --ignore unknown-field,quota-exceeded"),
    ("vmfit check -f vm", "vmfit check -f vm.yaml"),
    ("vmfit check --filename=vm", "vmfit check --filename=vm.yaml"),
    ("vmfit check -f two", "vmfit check -f 'two words.yaml'"),
    ("vmfit diff vm", "vmfit diff vm.yaml"),
    ("vmfit agent --proc-mount pro", "vmfit agent --proc-mount processes/"),
    ("vmfit completion z", "vmfit completion zsh"),
    ("vmfit check -n vm", "vmfit check -n vm"),
    ("vmfit nonsense vm", "vmfit nonsense vm"),
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    for name in ["vm.yaml", "two words.yaml", "profile"]:
        (folder / name).touch()
    (folder / "processes").mkdir()
    return folder


@pytest.fixture(scope="module")
def environment(prefix, home):
    return {"PATH": f"{prefix}/bin:{tool('kubectl').parent}:/usr/bin:/bin", "HOME": str(home), "TERM": "dumb",
            "XDG_DATA_DIRS": f"{prefix}/share", "KUBECONFIG": os.devnull}


def after_tab(command, setup, lines, environment):
    """Types each line and a Tab into an interactive shell, and has the shell write down what it then holds."""
    shell = pexpect.spawn(command, env=environment, cwd=environment["HOME"], encoding="utf-8", timeout=120)
    try:
        shell.sendline(f"PS1='re''ady>'; {setup}")
        shell.expect_exact("ready>")
        completed = []
        for line in lines:
            shell.send(f"{line}\t\x18\x17")
            shell.expect(r"<<(.*)>>")
            completed.append(shlex.split(shell.match[1]))
        return completed
    finally:
        shell.close(force=True)


def in_bash(setup, lines, environment):
    show = r"""bind -x '"\C-x\C-w": echo "<<$READLINE_LINE>>"; READLINE_LINE='"""
    return after_tab("bash --norc", f"{show}; {setup}", lines, environment)


def in_zsh(setup, lines, environment):
    show = r"""show() { print -r -- "<""<$BUFFER>>"; BUFFER= }; zle -N show; bindkey -e; bindkey '^X^W' show"""
    return after_tab("zsh -f", f"{show}; unsetopt auto_remove_slash; autoload compinit; {setup}", lines, environment)


TYPED = [typed for typed, _ in LINES]
EXPECTED = [shlex.split(line) for _, line in LINES]


def test_bash(environment):
    assert in_bash(". <(vmfit completion bash)", TYPED, environment) == EXPECTED


def test_bash_completion_finds_the_installed_script_and_kubectl_the_plugins(environment):
    setup = ". /usr/share/bash-completion/bash_completion; . <(kubectl completion bash)"
    lines = ["vmfit expl", "kubectl vmfit expl", "kubectl vmfit check --output=sa", "kubectl vmfit check -f vm"]
    assert [words[-1] for words in in_bash(setup, lines, environment)] == ["explain", "explain", "--output=sarif", "vm.yaml"]


def test_zsh(environment, prefix):
    assert in_zsh(f"fpath+={prefix}/share/zsh/site-functions; compinit -uD", TYPED, environment) == EXPECTED


def test_zsh_can_source_it(environment):
    assert in_zsh("compinit -uD; . <(vmfit completion zsh)", TYPED[:1], environment) == EXPECTED[:1]


def test_fish(environment):
    script = "for line in $argv; complete -C $line; echo; end"
    replies = output_of("fish", "-c", script, *TYPED, env=environment, cwd=environment["HOME"])
    offered = [re.findall(r"^[^\t\n]+", reply, re.MULTILINE) for reply in re.split(r"^\n", replies, flags=re.MULTILINE)]
    assert offered[:-1] == [[] if typed == line else shlex.split(line)[-1:] for typed, line in LINES]


def words_of(text):
    return set(re.findall(r"[^\s,]+", text))


def test_the_manual_page_is_well_formed_and_has_all_of_the_help(prefix):
    page = prefix / "share/man/man1/vmfit.1"
    assert output_of("mandoc", "-T", "lint", "-W", "error", page) == ""
    text = re.sub(".\b", "", output_of("mandoc", "-T", "ascii", page))
    sections = dict(re.findall(r"^   vmfit (\S+)\n(.*?)(?=^ {0,3}\S)", text, re.MULTILINE | re.DOTALL))
    commands = re.findall(r"^(\S+)\t", output_of(prefix / "bin/vmfit", "__complete", ""), re.MULTILINE)
    assert list(sections) == commands and "explain" in commands
    for command, section in sections.items():
        helped = re.sub(r"^(Usage:|Positionals:|Options:|  -h,).*", "", output_of(prefix / "bin/vmfit", command, "--help"),
                        flags=re.MULTILINE)
        assert words_of(helped) <= words_of(section), command
