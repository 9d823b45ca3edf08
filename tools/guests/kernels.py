"""The kernels of the matrix, and their modules."""

import lzma
import re
from dataclasses import dataclass
from pathlib import Path

from guests import CACHE, debian


@dataclass(frozen=True)
class Kernel:
    name: str
    architecture: str  # as Debian calls it
    release: str
    metapackage: str
    security: bool = True  # whether the release still gets updates
    parameters: str = ""
    timeout_s: int = 180  # for the boot, and for each script
    emulator_options: str = ""

    @property
    def folder(self) -> Path:
        return CACHE / f"linux-{self.name}"

    @property
    def image(self) -> Path:
        return next(path for path in self.folder.rglob("vmlinuz*") if not path.is_symlink())

    def fetch(self) -> None:
        if self.folder.exists():
            return
        print(f"Downloading Debian's {self.metapackage} ({self.release}) to {self.folder}")
        with debian.scratch_beside(self.folder) as name:
            scratch = Path(name)
            archive = debian.Archive(scratch, self.release, self.architecture, self.security)
            needed = archive.dependencies(self.metapackage)
            image = next(name for name in needed if name.startswith("linux-image-"))
            # Newer releases keep the kernel and its modules in packages of their own.
            parts = ("linux-binary-", "linux-modules-")
            packages = [p for p in archive.dependencies(image) if p.startswith(parts)]
            archive.unpack(packages or [image], scratch / "root")
            (scratch / "root").rename(self.folder)

    def modules(self, *wanted: str) -> dict[str, bytes]:
        """Those that are not built in, with what they need, in the order to load them."""
        paths = {module_name(path.name): path for path in self.folder.rglob("*.ko*")}
        ordered: dict[str, bytes] = {}

        def add(name: str) -> None:
            if name in ordered or name not in paths:
                return
            code = paths[name].read_bytes()
            if paths[name].suffix == ".xz":
                code = lzma.decompress(code)
            for needed in re.findall(rb"\0depends=([^\0]*)", code)[0].decode().split(","):
                add(module_name(needed))
            ordered[name] = code

        for name in wanted:
            add(name)
        return ordered


def module_name(file_name: str) -> str:
    return file_name.split(".")[0].replace("-", "_")


KERNELS = {
    kernel.name: kernel
    for kernel in (
        Kernel("6.1-amd64", "amd64", "bookworm", "linux-image-cloud-amd64"),
        Kernel("6.12-amd64", "amd64", "bookworm", "linux-image-6.12-cloud-amd64"),
        Kernel("6.1-arm64", "arm64", "bookworm", "linux-image-cloud-arm64"),
        Kernel("6.1-rt-amd64", "amd64", "bookworm", "linux-image-rt-amd64"),
        Kernel(
            "7-preempt-amd64",
            "amd64",
            "trixie-backports",
            "linux-image-cloud-amd64",
            security=False,
            parameters="preempt=full",
        ),
        # Too old: offcpu has to refuse it.
        Kernel("5.10-amd64", "amd64", "bullseye", "linux-image-cloud-amd64", security=False),
    )
}
