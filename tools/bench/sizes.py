"""The scenarios that run offcpu alone, at a usual size and at ten times that."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import servers
from bench import loads
from bench.figures import Figure, Goal, Section, single, table
from bench.profilers import Expected, Target
from bench.programs import OFFCPU, TIMEOUT_S, WORKLOADS, Metered, count_events, running
from bench.rounds import Plan, run_once

NAPS_EACH = 3
READERS = ("flame", "report", "why")
READER_ROUNDS = 3


@contextmanager
def _multitude(count: int) -> Iterator[loads.Load]:
    with running(WORKLOADS / "multitude", count, NAPS_EACH) as process:
        if not process.stdout or process.stdout.readline() != "ready\n":
            raise RuntimeError(f"cannot start {count} threads")

        def measure() -> loads.Outcome:
            process.communicate("\n", TIMEOUT_S)
            naps = count * NAPS_EACH
            return loads.Outcome(naps, 0, Expected(naps, naps))

        yield loads.Load(Target(process.pid, [process.pid]), measure)


def threads(plan: Plan) -> Section:
    section = Section("Many threads", "", [], [])
    rows = []
    for count in round(1000 * plan.scale), round(10_000 * plan.scale):
        run = run_once("offcpu", partial(_multitude, count))
        seen = len((run.evidence.report or {})["threads"]) - 1  # less the main thread
        cpu_ms = run.tool_ns * run.outcome.operations / 1e6
        numbers = (count, seen, run.arm_ms, cpu_ms, run.peak_rss_mb)
        rows.append([*(f"{number:,.0f}" for number in numbers), run.evidence.summary])
        if seen != count or not run.evidence.recorded:
            section.failures.append(f"{count} threads: {seen} seen, {run.evidence.summary}")
    header = ["Threads", "Seen", "Armed, ms", "Recorder's CPU, ms", "Peak RSS, MB", "Recorded"]
    section.body = table(header, rows)
    return section


def _read(recording: Path, reader: str) -> tuple[Figure, float]:
    """The seconds that a reader takes, and its peak RSS in MB."""
    seconds = {}
    for number in range(READER_ROUNDS):
        started_s = time.monotonic()
        process = Metered([OFFCPU, reader, "-i", recording], recording.with_name(reader))
        process.wait()
        seconds[number] = time.monotonic() - started_s
    return Figure(seconds), process.peak_rss_bytes() / 1e6


def readers(plan: Plan) -> Section:
    rows = []
    goals: dict[str, Goal] = {}  # of the larger recording
    with TemporaryDirectory(prefix="offcpu-bench-") as folder:
        recording = Path(folder) / "offcpu.data"
        for naps in round(600 * plan.scale), round(6000 * plan.scale):
            command = [OFFCPU, "record", "-o", recording, "--", WORKLOADS / "crowd", 200, naps]
            servers.output_of(list(map(str, command)))
            waits = count_events(recording, "--state", "blocked")
            for reader in READERS:
                seconds, rss_mb = _read(recording, reader)
                millions = waits / 1e6 / seconds.center
                cells = (f"{waits:,}", f"{seconds:.2f}", f"{millions:.1f}", f"{rss_mb:,.0f}")
                rows.append([reader, *cells])
                name = f"{reader}: million waits a second"
                goals[reader] = Goal(name, single(millions), 2, ".1f", at_least=True)
    header = ["Reader", "Waits", "Seconds", "Million waits a second", "Peak RSS, MB"]
    return Section("Reading a recording of crowd", table(header, rows), [*goals.values()], [])
