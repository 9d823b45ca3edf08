"""Turns a guest's files into a system whose first process is this machine's systemd."""

import os
import re
import shutil
from pathlib import Path

import collector
from guests import BUILD, ROOT, output_of

PROGRAMS = [
    "/lib/systemd/systemd",
    "/lib/systemd/systemd-journald",
    "/bin/systemctl",
    "/bin/journalctl",
]
STOCK_UNITS = [
    "basic.target",
    "sysinit.target",
    "systemd-journald.service",
    "systemd-journald.socket",
]
# A service cannot get mounts of its own while the root is the kernel's first file system.
INIT = """#!/bin/sh
export PATH=/bin
/bin/busybox --install -s /bin
mkdir /new
mount -t tmpfs -o mode=755 root /new
cp -a /bin /console /etc /lib /lib64 /modules /usr /new
mkdir /new/dev /new/proc /new/sys /new/run /new/var
mkdir -m 1777 /new/tmp /new/var/tmp
exec switch_root /new /lib/systemd/systemd --unit=console.service --show-status=no
"""
CONSOLE_UNIT = """[Unit]
Wants=systemd-journald.service
After=systemd-journald.service
[Service]
ExecStart=/console
StandardOutput=tty
"""


def add(root: Path) -> None:
    """The guest's usual first process becomes a service. Our units are installed, not enabled."""

    def write(name: str, text: str, mode: int = 0o644) -> None:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(mode)

    sender = BUILD / "offcpu-push"
    output_of(
        "make",
        "--silent",
        f"BUILD={os.path.relpath(BUILD, ROOT)}",
        os.path.relpath(sender, ROOT),
        cwd=ROOT,
    )
    shutil.copy(sender, root / "bin")
    if collector.GO.exists():
        shutil.copy(collector.receiver(), root / "bin" / "otlp-receiver")
    libraries = re.findall(r"=> (/\S+)", output_of("ldd", *PROGRAMS, sender))
    units = [f"/lib/systemd/system/{name}" for name in STOCK_UNITS]
    for name in {*PROGRAMS, *libraries, *units}:
        (root / name[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(name, root / name[1:])
    (root / "init").rename(root / "console")
    write("init", INIT, 0o755)
    write("etc/os-release", Path("/etc/os-release").read_text())
    write("etc/machine-id", "1" * 32 + "\n")
    write("etc/passwd", "root:x:0:0::/:/bin/sh\nservice:x:2000:2000::/:/bin/sh\n")
    write("etc/group", "root:x:0:\nservice:x:2000:\n")
    write("etc/systemd/system/console.service", CONSOLE_UNIT)
    for unit in (ROOT / "packaging").glob("*.service.in"):
        write(f"lib/systemd/system/{unit.stem}", unit.read_text().replace("@BINDIR@", "/bin"))
