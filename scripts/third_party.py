"""What of others' work goes out with the program, for the image and the packages."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

# Header-only libraries. Boost is one too, but its licence asks for no notice beside a binary.
COMPILED_IN = ["libcli11-dev", "libexpected-dev", "libfmt-dev", "libprotozero-dev", "libtomlplusplus-dev"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def libraries_of(binary: Path) -> list[Path]:
    """All that it can load, the dynamic loader included, under the names by which it asks for them."""
    needs = output_of("ldd", binary)
    if "not found" in needs:
        sys.exit(f"{binary} needs these, which are not all installed:\n{needs}")
    return [Path(path) for path in re.findall(r"(/\S+) \(0x", needs)]


def owners_of(libraries: list[Path]) -> dict[Path, str]:
    """The Debian package of each that has one, as NAME:ARCHITECTURE."""
    if not shutil.which("dpkg-query"):
        return {}
    # dpkg may know a file by /lib or by /usr/lib.
    by_path = {start + str(library.resolve()).removeprefix("/usr"): library for library in libraries for start in ("", "/usr")}
    found = subprocess.run(["dpkg-query", "-S", *by_path], text=True, capture_output=True).stdout
    lines = [line.split(": ") for line in found.splitlines() if not line.startswith("diversion")]
    return {by_path[path]: owner for owner, path in lines}


def notice_of(package: str) -> Path:
    return Path("/usr/share/doc", package.split(":")[0], "copyright")
