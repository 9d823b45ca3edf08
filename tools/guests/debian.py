"""Unpacks packages of any Debian release and architecture, without root or the machine's lists."""

import os
import re
import tempfile
from pathlib import Path

from guests import MatrixError, output_of

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def mirror(label: str) -> str:
    """Where this machine's apt gets the archive with that label."""
    targets = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}")
    if not targets:
        raise MatrixError(f"apt knows no source labelled {label}; run `apt-get update` on Debian")
    return targets.split()[0]


class Archive:
    """One release for one architecture. Its lists and downloads live in a scratch folder."""

    def __init__(self, scratch: Path, release: str, architecture: str, security: bool = False):
        self.downloads = scratch / "cache" / "archives"
        for folder in self.downloads / "partial", scratch / "lists" / "partial", scratch / "none":
            folder.mkdir(parents=True)
        sources = [f"{mirror('Debian')} {release}"]
        if security:
            sources.append(f"{mirror('Debian-Security')} {release}-security")
        (scratch / "sources.list").write_text(
            "".join(f"deb [signed-by={KEYRING}] {source} main\n" for source in sources)
        )
        (scratch / "status").touch()
        settings = {
            "Dir::Etc::SourceList": scratch / "sources.list",
            "Dir::Etc::SourceParts": scratch / "none",
            "Dir::State::Lists": scratch / "lists",
            "Dir::State::status": scratch / "status",
            "Dir::Cache": scratch / "cache",
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Install-Recommends": "false",
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
            "Debug::NoLocking": "true",
        }
        self.options = [f"-o{name}={value}" for name, value in settings.items()]
        output_of("apt-get", *self.options, "update", "--error-on=any")

    def dependencies(self, package: str) -> list[str]:
        listing = output_of("apt-cache", *self.options, "depends", package)
        found = re.findall(r"^\s*Depends: (\S+)", listing, re.MULTILINE)
        if not found:
            raise MatrixError(f"Debian's {package} names no other package")
        return found

    def unpack(self, packages: list[str], root: Path) -> None:
        output_of("apt-get", *self.options, "download", *packages, cwd=self.downloads)
        self._unpack_downloads(root)

    def unpack_with_dependencies(self, packages: list[str], root: Path) -> None:
        output_of("apt-get", *self.options, "install", "--yes", "--download-only", *packages)
        self._unpack_downloads(root)
        for link in root.rglob("*"):
            if link.is_symlink() and (target := os.readlink(link)).startswith("/"):
                link.unlink()
                link.symlink_to(os.path.relpath(root / target[1:], link.parent))

    def _unpack_downloads(self, root: Path) -> None:
        for package in sorted(self.downloads.glob("*.deb")):
            output_of("dpkg-deb", "--extract", package, root)
            package.unlink()


def scratch_beside(destination: Path) -> "tempfile.TemporaryDirectory[str]":
    """On the same file system, so that a finished download can be renamed into place."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=destination.parent, prefix="partial-")
