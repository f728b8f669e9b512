#!/usr/bin/python3
"""Turn what `cmake --install` made into the files of a package. CPack runs this:

finish_package.py DEB|TGZ FOLDER VERSION MAINTAINER
"""

import email.utils
import gzip
import re
import shutil
import subprocess
import sys
from pathlib import Path

from third_party import COMPILED_IN, libraries_of, notice_of, output_of, owners_of

DOCS = "share/doc/vmfit"
COMMON_LICENSES = Path("/usr/share/common-licenses")


def notices(packages: list[str]) -> str:
    """Packages from one source share their notice, which stands once."""
    owners: dict[str, list[str]] = {}
    for package in packages:
        if not notice_of(package).is_file():
            sys.exit(f"{notice_of(package)} is missing, and {package} may not be passed on without it")
        source = output_of("dpkg-query", "-W", "-f", "${Package}, built from ${source:Package} ${source:Version}", package)
        owners.setdefault(notice_of(package).read_text(), []).append(source)
    rule = "=" * 79
    return "".join("\n".join(["", rule, *sources, rule, "", text]) for text, sources in owners.items())


def write_compressed(path: Path, text: str) -> None:
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def finish_deb(usr: Path, version: str, maintainer: str) -> None:
    """Debian's policy has its own places and forms for these."""
    (usr / "share/zsh/site-functions").rename(usr / "share/zsh/vendor-completions")
    page = usr / "share/man/man1/vmfit.1"
    write_compressed(page.with_name("vmfit.1.gz"), page.read_text())
    page.unlink()
    for name in ["kubectl-vmfit", "kubectl_complete-vmfit"]:
        page.with_name(f"{name}.1.gz").symlink_to("vmfit.1.gz")

    (usr / DOCS / "LICENSE").unlink()
    (usr / DOCS / "copyright").write_text(
        f"Copyright the vmfit authors, under the Apache License, Version 2.0:\n{COMMON_LICENSES}/Apache-2.0\n\n"
        f"Parts of these Debian packages are compiled into the program.\n{notices(COMPILED_IN)}")
    write_compressed(usr / DOCS / "changelog.gz", f"vmfit ({version}) unstable; urgency=medium\n\n"
                     f"  * Build of vmfit {version}.\n\n -- {maintainer}  {email.utils.formatdate(localtime=True)}\n")


def glibc_needed_by(files: list[Path]) -> str:
    versions: list[str] = re.findall(r"\bGLIBC_([\d.]+)", output_of("objdump", "--private-headers", *files))
    return max(versions, key=lambda version: [int(part) for part in version.split(".")])


def finish_tarball(top: Path) -> None:
    """Adds every library but glibc. The machine's libcurl would not do: it wants its own OpenSSL, under our one's name."""
    program = top / "bin/vmfit"
    libraries = libraries_of(program)
    owners = owners_of(libraries)
    if unknown := [str(library) for library in libraries if library not in owners]:
        sys.exit(f"the licences of these are unknown, since no Debian package has them: {' '.join(unknown)}")
    bundled = {library: owner for library, owner in owners.items() if owner.split(":")[0] != "libc6"}
    (top / "lib/vmfit").mkdir(parents=True)
    for library in bundled:
        shutil.copy(library, top / "lib/vmfit")
    # RPATH, unlike RUNPATH, also serves the libraries' own needs. $ORIGIN is taken after links are followed.
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib/vmfit", program], check=True)
    # krew refuses an archive that has a link in it.
    (top / "bin/kubectl-vmfit").unlink()
    shutil.copy(program, top / "bin/kubectl-vmfit")

    shutil.copy(top / DOCS / "LICENSE", top)
    text = notices(sorted({*bundled.values(), *COMPILED_IN}))
    (top / "NOTICES").write_text(
        f"This build of vmfit needs Linux with glibc {glibc_needed_by([program, *bundled])} or later.\n\n"
        "The libraries in lib/vmfit are unchanged copies from the Debian packages below,\n"
        "and may be replaced. Parts of the -dev packages are compiled into the program.\n"
        "Debian keeps the source of each. The licences that the notices place in\n"
        f"{COMMON_LICENSES} are in {DOCS}/common-licenses.\n{text}")
    shutil.copytree(COMMON_LICENSES, top / DOCS / "common-licenses")


def main(kind: str, folder: str, version: str, maintainer: str) -> None:
    if kind == "DEB":
        finish_deb(Path(folder, "usr"), version, maintainer)
    else:
        finish_tarball(Path(folder))
    for path in Path(folder).rglob("*"):  # whatever the builder's umask
        if not path.is_symlink():
            path.chmod(0o755 if path.is_dir() or path.parent.name == "bin" else 0o644)


if __name__ == "__main__":
    main(*sys.argv[1:])
