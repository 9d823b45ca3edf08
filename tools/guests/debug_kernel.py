"""Builds Debian's newest kernel source with lockdep and KASAN, for tools/stress_kernel.py."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from guests import MatrixError, debian, output_of
from guests.kernels import Kernel

CONFIG = Path(__file__).with_name("debug.config")
# Linux 7 needs a newer pahole than Debian 12 has.
PAHOLE_RELEASE = "trixie"
# These only check programs before they run, and with KASAN that would be most of each round.
WITHOUT_KASAN = "verifier states liveness backtrack btf kallsyms".split()


@dataclass(frozen=True)
class DebugKernel(Kernel):
    @property
    def image(self) -> Path:
        return self.folder / "objects/arch/x86/boot/bzImage"

    def modules(self, *wanted: str) -> dict[str, bytes]:
        return {}

    def fetch(self) -> None:
        """Downloads the source once, and builds what is out of date."""
        if not self.folder.exists():
            self._download()
        print(f"Building the kernel in {self.folder}", flush=True)
        self._make(f"KCONFIG_ALLCONFIG={CONFIG}", "allnoconfig")
        # Kconfig drops a setting without a word when something that it depends on is off.
        chosen = (self.folder / "objects/.config").read_text().splitlines()
        wanted = [line for line in CONFIG.read_text().splitlines() if line.startswith("CONFIG_")]
        if dropped := [line for line in wanted if line not in chosen]:
            raise MatrixError(f"this kernel does not take {' '.join(dropped)} of {CONFIG}")
        self._make(f"--jobs={os.cpu_count()}", "bzImage")

    def _download(self) -> None:
        print(f"Downloading Debian's {self.metapackage} ({self.release}) to {self.folder}")
        with debian.scratch_beside(self.folder) as name:
            scratch = Path(name)
            root = scratch / "root"
            (root / "source").mkdir(parents=True)
            sources = debian.Archive(scratch / "sources", self.release, self.architecture)
            sources.unpack(sources.dependencies(self.metapackage)[:1], scratch / "package")
            tarball = next(scratch.glob("package/usr/src/linux-source-*.tar.xz"))
            output_of("tar", "-xf", tarball, "--strip-components=1", cwd=root / "source")
            tools = debian.Archive(scratch / "tools", PAHOLE_RELEASE, self.architecture)
            tools.unpack_with_dependencies(["pahole"], root / "tools")
            libraries = self.folder / "tools/usr/lib/x86_64-linux-gnu"
            loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
            command = shlex.join(map(str, [*loader, self.folder / "tools/usr/bin/pahole"]))
            (root / "pahole").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (root / "pahole").chmod(0o755)
            root.rename(self.folder)

    def _make(self, *arguments: str) -> None:
        settings = f"O={self.folder / 'objects'}", f"PAHOLE={self.folder / 'pahole'}"
        plain = [f"KASAN_SANITIZE_{name}.o=n" for name in WITHOUT_KASAN]
        make = "nice", "-n15", "make", *settings, *plain, *arguments
        output_of(*make, cwd=self.folder / "source")


DEBUG_KERNEL = DebugKernel("debug", "amd64", "trixie-backports", "linux-source", security=False)
