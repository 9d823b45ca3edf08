"""The programs of a guest: this machine's own on x86-64, and a cross build for arm64."""

import hashlib
import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path

from guests import BUILD, CACHE, ROOT, MatrixError, debian, output_of

WORKLOADS = ["accounts", "known", "exits", "preempted", "turns"]
ARM64_PACKAGES = [
    "busybox-static",
    "coreutils",
    "libbpf-dev",
    "libdeflate-dev",
    "libdw-dev",
    "libiberty-dev",
    "libjson-c-dev",
    "liblzma-dev",
    "libncurses-dev",
    "libprotobuf-c-dev",
    "libseccomp-dev",
    "util-linux",
]


@dataclass(frozen=True)
class Userland:
    root: Path  # holds Debian's programs and libraries
    build: Path
    triplet: str

    def programs(self) -> list[Path]:
        return [
            self.build / "offcpu",
            self.build / "workloads" / "parked",
            *(self.build / "workloads" / name for name in WORKLOADS),
            self._find("busybox", "bin"),
            self._find("setpriv", "bin"),
            self._find("sleep", "bin"),
        ]

    def libraries(self) -> dict[str, Path]:
        """What the programs load, by its path in the guest."""
        found: dict[str, Path] = {}
        pending = self.programs()
        while pending:
            headers = output_of("readelf", "--program-headers", "--dynamic", pending.pop())
            needed = re.findall(r"\(NEEDED\).*\[(.+)\]", headers)
            loaders = re.findall(r"interpreter: (.+)\]", headers)
            for path in {*loaders, *(f"/lib/{self.triplet}/{name}" for name in needed)} - {*found}:
                found[path] = self._find(Path(path).name, f"lib/{self.triplet}")
                pending.append(found[path])
        return found

    def _find(self, name: str, folder: str) -> Path:
        for path in self.root / folder / name, self.root / "usr" / folder / name:
            if path.exists():
                return path
        raise MatrixError(f"{name} is not under {self.root}; run tools/setup.sh build test")

    def make(self, *settings: str) -> None:
        # The Makefile knows its targets by the paths that it was given.
        build = Path(os.path.relpath(self.build, ROOT))
        targets = [build / "offcpu", *(build / "workloads" / name for name in WORKLOADS)]
        jobs = f"--jobs={os.cpu_count()}"
        output_of("make", "--silent", jobs, f"BUILD={build}", *settings, *targets, cwd=ROOT)
        machine = "arm64" if self.triplet.startswith("aarch64") else "amd64"
        go = ["env", f"GOCACHE={BUILD / 'go-cache'}", f"GOARCH={machine}", "CGO_ENABLED=0", "go"]
        source = "tests/workloads/languages/parked.go"
        # Without DWARF, which takes too long to read under emulation.
        program = build / "workloads" / "parked"
        output_of(*go, "build", "-ldflags=-w", "-o", program, source, cwd=ROOT)


def fetch_arm64_root(root: Path, release: str) -> None:
    print(f"Downloading Debian's arm64 libraries to {root}")
    with debian.scratch_beside(root) as name:
        scratch = Path(name)
        archive = debian.Archive(scratch, release, "arm64")
        archive.unpack_with_dependencies(ARM64_PACKAGES, scratch / "root")
        (scratch / "root").rename(root)


def prepare_arm64() -> Userland:
    # The libraries must be of the release that the cross compiler's own libc comes from.
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    contents = hashlib.sha256(" ".join(ARM64_PACKAGES).encode()).hexdigest()[:8]
    root = CACHE / f"arm64-{release}-{contents}"
    if not root.exists():
        fetch_arm64_root(root, release)
    userland = Userland(root, BUILD / "arm64", "aarch64-linux-gnu")
    userland.make(f"CC=aarch64-linux-gnu-gcc --sysroot={root}")
    return userland


def prepare(architecture: str) -> Userland:
    """Builds what is out of date."""
    if platform.machine() != "x86_64":
        raise MatrixError("the kernel matrix needs an x86-64 machine to run on")
    if architecture == "arm64":
        return prepare_arm64()
    userland = Userland(Path("/"), BUILD, "x86_64-linux-gnu")
    userland.make()
    return userland
