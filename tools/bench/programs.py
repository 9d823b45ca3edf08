"""The programs that `make` built, and running one with its CPU time and memory measured."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import servers

BUILD = Path(os.environ.get("OFFCPU_BUILD", Path(__file__).resolve().parents[2] / "build"))
OFFCPU = BUILD / "offcpu"
WORKLOADS = BUILD / "workloads"
TIMEOUT_S = 300

Report = dict[str, Any]


def report_of(recording: Path, *options: str) -> Report:
    report: Report = json.loads(
        servers.output_of([str(OFFCPU), "report", "--json", "-i", str(recording), *options])
    )
    return report


def count_events(recording: Path, *filters: str, containing: bytes = b"") -> int:
    command = [str(OFFCPU), "script", "--json", "-i", str(recording), *filters]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as script:
        count = sum(containing in line for line in script.stdout or [])
    if script.returncode:
        raise RuntimeError(f"{' '.join(command)} failed")
    return count


def migrated_pages() -> int:
    """While the kernel moves a page to compact memory, a stack on it cannot be read."""
    counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(counters.get("pgmigrate_success", 0))


def cpu_ns(pid: int) -> int:
    """A living process's CPU time, from the clock that clock_getcpuclockid(3) would give."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def status_field(pid: int, name: str) -> str:
    """The first word of a line of /proc/PID/status."""
    return Path(f"/proc/{pid}/status").read_text().split(f"\n{name}:")[1].split()[0]


def wait_until(condition: Callable[[], bool], what: str, interval_s: float = 0.002) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError(f"gave up waiting for {what}")
        time.sleep(interval_s)


@contextmanager
def running(
    *command: object, cwd: Path | None = None, output: int = subprocess.PIPE
) -> Iterator["subprocess.Popen[str]"]:
    """A process with pipes for input and output, killed after the block."""
    words = list(map(str, command))
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=output, text=True, cwd=cwd) as process:
        try:
            yield process
        finally:
            process.kill()


class Metered:
    """A program whose output goes to files beside `stem`.

    It runs under GNU time, since a child of this script would inherit the script's peak RSS.
    """

    def __init__(self, command: Sequence[object], stem: Path):
        self.command = list(map(str, command))
        self.stdout, self.stderr = stem.with_suffix(".out"), stem.with_suffix(".err")
        self._rss_file = stem.with_suffix(".rss")
        self._total_cpu_ns: int | None = None
        self._pid: int | None = None
        # Started in the background, this script would hand on an ignored SIGINT.
        timer = ["env", "--default-signal=INT", "/usr/bin/time", "--quiet", "-f", "%M"]
        with self.stdout.open("w") as out, self.stderr.open("w") as err:
            self._timer = subprocess.Popen(
                [*timer, "-o", str(self._rss_file), *self.command],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    @property
    def pid(self) -> int:
        if self._pid is None:
            self.wait_for(lambda: len(servers.family(self._timer.pid)) > 1)
            self._pid = servers.family(self._timer.pid)[1]
        return self._pid

    def has_ended(self, wait: bool = False) -> bool:
        if self._total_cpu_ns is None:
            pid, status, usage = os.wait4(self._timer.pid, 0 if wait else os.WNOHANG)
            if pid:
                self._timer.returncode = os.waitstatus_to_exitcode(status)
                self._total_cpu_ns = round((usage.ru_utime + usage.ru_stime) * 1e9)
        return self._total_cpu_ns is not None

    def wait_for(self, condition: Callable[[], bool]) -> None:
        wait_until(lambda: self.has_ended() or condition(), self.command[0])
        self.expect_alive()

    def expect_alive(self) -> None:
        if self.has_ended():
            raise self._failure("ended early")

    def _failure(self, what: str) -> RuntimeError:
        return RuntimeError(f"{' '.join(self.command)} {what}:\n{self.stderr.read_text()}")

    def cpu_ns(self) -> int:
        """With its helpers': so far, or in all once it has ended."""
        if not self.has_ended():
            with suppress(OSError):
                return sum(map(cpu_ns, servers.family(self.pid)))
        self.has_ended(wait=True)
        return self._total_cpu_ns or 0

    def peak_rss_bytes(self) -> int:
        return int(self._rss_file.read_text()) * 1024

    def send(self, number: signal.Signals) -> None:
        if not self.has_ended():
            for pid in servers.family(self._timer.pid)[1:2]:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

    def wait(self) -> None:
        wait_until(self.has_ended, f"the end of {self.command[0]}")
        if self._timer.returncode not in (0, 128 + signal.SIGINT):
            raise self._failure(f"exited with status {self._timer.returncode}")

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self.has_ended(wait=True)
