"""Limits on CPU, disk and memory, in cgroups of our own under v1 or v2.

Make one before its processes start, so that it is removed after they end."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import servers

ROOT = Path("/sys/fs/cgroup")


@dataclass
class Cgroup:
    path: Path

    def __enter__(self) -> "Cgroup":
        return self

    def __exit__(self, *_: object) -> None:
        deadline = time.monotonic() + servers.TIMEOUT_S
        while (self.path / "cgroup.procs").read_text() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.path.rmdir()

    def add(self, pid: int) -> None:
        """With its descendants."""
        for member in servers.family(pid):
            try:
                (self.path / "cgroup.procs").write_text(str(member))
            except ProcessLookupError:
                continue

    def command(self, *command: object) -> list[object]:
        """For a process that must be inside from its start."""
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self.path / "cgroup.procs", *command]


def _own(controller: str) -> tuple[Path, bool]:
    """This process's cgroup, and whether that is one of v1."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for _, controllers, path in lines:
        if controller in controllers.split(","):
            return ROOT / controller / path.lstrip("/"), True
    return ROOT / lines[-1][2].lstrip("/"), False


def _create(
    controller: str, v1: Mapping[str, object], v2: Mapping[str, object], prefix: str = "shop"
) -> Cgroup:
    """Under v1 it lies inside ours. Under v2 one with processes can have no such child."""
    own, is_v1 = _own(controller)
    path, settings = (own if is_v1 else ROOT) / f"{prefix}-{os.getpid()}", v1 if is_v1 else v2
    path.mkdir()
    try:
        for name, value in settings.items():
            (path / name).write_text(str(value))
    except OSError:
        path.rmdir()
        raise
    return Cgroup(path)


@contextmanager
def ahead_of_others() -> Iterator[None]:
    """For this process and what it starts. Else the machine's other work is a noisy neighbour to
    every twin. A nice value would count only within our session."""
    home, _ = _own("cpu")
    with _create("cpu", {"cpu.shares": 102_400}, {"cpu.weight": 10_000}, "score") as group:
        (group.path / "cgroup.procs").write_text("0")
        try:
            yield
        finally:
            (home / "cgroup.procs").write_text("0")


def cpu_quota(quota_us: int) -> Cgroup:
    """In each 100 ms."""
    return _create("cpu", {"cpu.cfs_quota_us": quota_us}, {"cpu.max": f"{quota_us} 100000"})


def memory_limit(size: int) -> Cgroup:
    return _create("memory", {"memory.limit_in_bytes": size}, {"memory.max": size})


def slow_disk(folder: Path, writes_per_s: int) -> Cgroup:
    device = folder.stat().st_dev
    block = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()
    disk = ((block.parent if (block / "partition").exists() else block) / "dev").read_text().strip()
    return _create(
        "blkio",
        {"blkio.throttle.write_iops_device": f"{disk} {writes_per_s}"},
        {"io.max": f"{disk} wiops={writes_per_s}"},
    )
