"""Records a loaded PostgreSQL with rotation for a long time, and checks that the recorder's memory
and descriptors stay flat, that nothing is lost, and that the files leave no gap or overlap."""

import argparse
import os
import signal
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import servers
from bench.figures import table
from bench.profilers import Offcpu, Target
from bench.programs import OFFCPU, Report, migrated_pages, report_of, running, status_field

PERIODS = 6
# Of the last period's peak above the second's; the first is for warming up.
RSS_GROWTH_MAX_MB = 2
DESCRIPTOR_GROWTH_MAX = 4
CUT_STACKS_A_SWITCH_MAX = 1e-5


@dataclass
class Period:
    rss_mb: float = 0
    descriptors: int = 0

    def observe(self, pid: int) -> None:
        self.rss_mb = max(self.rss_mb, int(status_field(pid, "VmRSS")) * 1024 / 1e6)
        self.descriptors = max(self.descriptors, len(os.listdir(f"/proc/{pid}/fd")))


@dataclass
class Series:
    """Reads each file as it appears, before --keep removes it."""

    recording: Path
    names: set[str] = field(default_factory=set)
    lost: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    end_ns: int = 0
    bytes: int = 0
    switches: int = 0
    migrated: int = field(default_factory=migrated_pages)

    def files(self) -> list[Path]:
        return sorted(self.recording.parent.glob(f"{self.recording.name}.[0-9]*"))

    def read_new(self) -> None:
        for path in self.files():
            if path.name not in self.names:
                self.names.add(path.name)
                self.bytes += path.stat().st_size
                self._add(path.name, report_of(path))
                self._check_cut_stacks(path)

    def _check_cut_stacks(self, path: Path) -> None:
        """Nothing can read a page of a stack while the kernel copies it, after a fork or to compact
        memory. Any other cut is a fault."""
        migrated_before, self.migrated = self.migrated, migrated_pages()
        for line in servers.output_of([str(OFFCPU), "flame", "-i", str(path)]).splitlines():
            if "[truncated]" not in line or "do_wp_page" in line:
                continue
            if self.migrated == migrated_before:
                self.problems.append(f"{path.name} has a stack that is cut short: {line}")
            else:
                moved = self.migrated - migrated_before
                print(f"soak: a cut stack while {moved:,} pages were moved", file=sys.stderr)

    def _add(self, name: str, report: Report) -> None:
        if not report["complete"]:
            self.problems.append(f"{name} is cut short")
        if self.end_ns and report["start_ns"] != self.end_ns:
            self.problems.append(f"{name} starts {report['start_ns'] - self.end_ns:+,} ns off")
        self.end_ns = report["start_ns"] + report["duration_ns"]
        self.lost.update({cause: n for cause, n in report["lost"].items() if cause != "total"})
        for thread in report["threads"]:
            self.switches += thread["switches"]
            parts_ns = thread["on_cpu_ns"] + thread["runnable_ns"] + thread["blocked_ns"]
            if parts_ns != thread["wall_ns"]:
                self.problems.append(f"{name}: the time of thread {thread['tid']} does not add up")


def watch(recorder: Offcpu, series: Series, seconds: float) -> list[Period]:
    periods = [Period() for _ in range(PERIODS)]
    process, started_s = recorder.processes[0], time.monotonic()
    for number, period in enumerate(periods, 1):
        while True:
            process.expect_alive()
            period.observe(process.pid)
            series.read_new()
            if time.monotonic() - started_s >= seconds * number / PERIODS:
                break
            time.sleep(min(1, seconds / 100))
        print(f"soak {number}/{PERIODS}: {period}, {len(series.names)} files", file=sys.stderr)
    return periods


def problems_of(periods: list[Period], series: Series, keep: int) -> list[str]:
    warm, last = periods[1], periods[-1]
    dropped = {cause: n for cause, n in series.lost.items() if n and cause != "unwind_failed"}
    cut = series.lost["unwind_failed"]
    checks = {
        "the memory grew": last.rss_mb - warm.rss_mb > RSS_GROWTH_MAX_MB,
        "the descriptors grew": last.descriptors - warm.descriptors > DESCRIPTOR_GROWTH_MAX,
        f"there were losses: {dropped}": bool(dropped),
        f"{cut} stacks were cut short": cut > 1 + CUT_STACKS_A_SWITCH_MAX * series.switches,
        "no switch was recorded": not series.switches,
        f"{len(series.files())} files remain": len(series.files()) != min(keep, len(series.names)),
    }
    return series.problems + [problem for problem, found in checks.items() if found]


def soak(server: servers.Postgres, folder: Path, arguments: argparse.Namespace) -> list[str]:
    seconds = 60 * arguments.minutes
    rotation = ("--rotate", arguments.rotate, "--keep", str(arguments.keep))
    recorder = Offcpu(folder, rotation)
    series = Series(recorder.recording)
    pgbench = ["pgbench", "--no-vacuum", "-T", str(round(seconds) + 3600)]
    steady = server.client(*pgbench, "-c", 4, *(["-R", arguments.rate] if arguments.rate else []))
    # Short-lived backends too, since it is processes coming and going that would leak.
    churn = server.client(*pgbench, "--select-only", "--connect", "-R", 2)
    try:
        recorder.arm(Target(server.pid, servers.family(server.pid)))
        with running(*steady) as client, running(*churn) as churner:
            periods = watch(recorder, series, seconds)
            if client.poll() is not None or churner.poll() is not None:
                series.problems.append("pgbench ended early")
            client.send_signal(signal.SIGALRM)  # its own signal that the time is up
            closing = client.communicate()[0]
        recorder.stop()
    finally:
        recorder.kill()
    series.read_new()

    rows = [
        [f"{arguments.minutes * n / PERIODS:.3g}", f"{period.rss_mb:.1f}", str(period.descriptors)]
        for n, period in enumerate(periods, 1)
    ]
    print(table(["Up to minute", "Peak RSS, MB", "Descriptors"], rows))
    print(
        f"\n{float(closing.rpartition('tps = ')[2].split()[0]):,.0f} transactions a second,"
        f" {series.switches:,} switches, {len(series.names)} files of {series.bytes / 1e6:.1f} MB"
        f" in all, lost: {dict(+series.lost) or 'nothing'}. The recorder used"
        f" {recorder.cpu_ns() / 1e9 / seconds:.1%} of one CPU."
    )
    return problems_of(periods, series, arguments.keep)


def main() -> int:
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="default 30")
    parser.add_argument(
        "--rate", type=int, default=200, help="transactions a second; default 200, 0 for no limit"
    )
    parser.add_argument("--rotate", default="1m", help="default 1m")
    parser.add_argument("--keep", type=int, default=5, help="default 5")
    arguments = parser.parse_args()
    if not 0 < arguments.minutes <= 7 * 24 * 60 or arguments.rate < 0 or arguments.keep < 2:
        parser.error("--minutes goes up to a week, --rate starts at 0 and --keep at 2")
    try:
        with servers.postgres() as server, TemporaryDirectory(prefix="offcpu-soak-") as folder:
            server.fill_for_pgbench(scale=4)
            problems = soak(server, Path(folder), arguments)
    except RuntimeError as error:
        problems = [str(error)]
    for problem in problems:
        print(f"soak: failed: {problem}", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
