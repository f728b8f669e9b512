#!/usr/bin/python3
"""Run clang-tidy on the files of a build: tidy.py BUILD_DIR [FILE...]

A pass is remembered under a hash of the configuration, the flags and every file that the source
includes, so only files that could have a new answer are looked at again.
"""
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parent.parent
PASSES = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "vmfit" / "tidy"


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@functools.cache
def digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def fingerprint(source: str, command: str) -> str:
    words = shlex.split(command)
    compiler_and_flags = words[:words.index("-o")]
    included = shlex.split(output_of(*compiler_and_flags, "-M", source).replace("\\\n", " "))[1:]
    parts = [output_of(TIDY, "--version"), output_of(TIDY, "--dump-config", source, "--"),
             *compiler_and_flags, *map(digest, included)]
    return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def passes(build: str, source: str, command: str) -> bool:
    record = PASSES / fingerprint(source, command)
    if record.exists():
        return True
    done = subprocess.run([TIDY, "--quiet", "-p", build, "--extra-arg=-Wno-unknown-warning-option", source],
                          capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    record.touch()
    return True


def main(build: str, *only: str) -> int:
    entries = json.loads((Path(build) / "compile_commands.json").read_text())
    commands = {entry["file"]: entry["command"] for entry in entries}
    sources = [str(Path(name).resolve()) for name in only] or list(commands)
    PASSES.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(int(os.environ.get("JOBS", os.cpu_count() or 1))) as pool:
        results = list(pool.map(lambda source: passes(build, source, commands[source]), sources))
    print(f"clang-tidy: {results.count(False)} of {len(results)} files have findings")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
