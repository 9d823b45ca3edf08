"""Packs a guest's whole file system."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from guests import python, systemd
from guests.kernels import Kernel
from guests.userland import Userland

MODULES = ["virtio_pci", "virtio_blk", "virtio_console"]


def fill(root: Path, kernel: Kernel, userland: Userland) -> None:
    files = {f"/bin/{program.name}": program for program in userland.programs()}
    files["/init"] = Path(__file__).with_name("init.sh")
    if userland.triplet.startswith("aarch64"):
        files |= python.files()
    for name, source in (files | userland.libraries()).items():
        copy = root / name[1:]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
        copy.chmod(0o755)
    (root / "bin" / "sh").symlink_to("busybox")
    (root / "modules").mkdir()
    for order, (name, code) in enumerate(kernel.modules(*MODULES).items()):
        (root / "modules" / f"{order:02}-{name}.ko").write_bytes(code)


def write(archive: Path, kernel: Kernel, userland: Userland, with_systemd: bool) -> None:
    with tempfile.TemporaryDirectory() as name, archive.open("wb") as output:
        root = Path(name)
        fill(root, kernel, userland)
        if with_systemd:
            systemd.add(root)
        listing = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
        subprocess.run(
            ["cpio", "--create", "--format=newc", "--owner=0:0", "--quiet"],
            input=listing.encode(),
            stdout=output,
            cwd=root,
            check=True,
        )
