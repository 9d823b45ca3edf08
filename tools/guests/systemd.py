"""Turns a guest's files into a system whose first process is this machine's systemd."""

import re
import shutil
from pathlib import Path

from guests import ROOT, output_of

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
StandardInput=tty
"""


def add(root: Path) -> None:
    """The guest's usual first process becomes a service. Our unit is installed, not enabled."""

    def write(name: str, text: str, mode: int = 0o644) -> None:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(mode)

    libraries = re.findall(r"=> (/\S+)", output_of("ldd", *PROGRAMS))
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
    unit = (ROOT / "packaging" / "offcpu@.service.in").read_text()
    write("lib/systemd/system/offcpu@.service", unit.replace("@BINDIR@", "/bin"))
