"""Debian's smallest Python, for the arm64 guest."""

import platform
from pathlib import Path

from guests import CACHE, debian

LIBRARIES = ["libexpat.so.1", "libm.so.6", "libz.so.1"]


def files() -> dict[str, Path]:
    """By their paths in the guest."""
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    root = CACHE / f"arm64-{release}-python"
    if not root.exists():
        print(f"Downloading Debian's arm64 Python to {root}")
        with debian.scratch_beside(root) as name:
            archive = debian.Archive(Path(name), release, "arm64")
            archive.unpack_with_dependencies(["python3-minimal"], Path(name, "root"))
            Path(name, "root").rename(root)
    found = [root / "usr/bin/python3", *root.glob("usr/lib/python3.*/**/*.py")]
    found += [root / "lib/aarch64-linux-gnu" / library for library in LIBRARIES]
    return {f"/{path.relative_to(root)}": path for path in found}
