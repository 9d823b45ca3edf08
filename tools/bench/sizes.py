"""The scenarios that run offcpu alone, to find how it bears many threads and many events."""

import re
import subprocess
import sys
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
from bench.programs import OFFCPU, TIMEOUT_S, WORKLOADS, Metered, count_events, report_of, running
from bench.rounds import Plan, run_once

NAPS_EACH = 3
READERS = ("flame", "report", "why")
READER_ROUNDS = 3
# Deep stacks that hardly ever repeat, from some ten thousand addresses.
COMPILE = """
import ast, inspect, sys, time
source, end = inspect.getsource(ast), time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    compile(ast.unparse(ast.parse(source)), "source", "exec")
"""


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


def _capacity_row(name: str, *arguments: object) -> list[str]:
    with TemporaryDirectory(prefix="offcpu-bench-") as folder:
        recording = Path(folder) / "offcpu.data"
        command = list(map(str, [OFFCPU, "record", "-o", recording, *arguments]))
        summary = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        report = report_of(recording)
    counts = re.findall(r"([\d,]+) (?:waits?,|on-CPU sample|short-wait sample)", summary)
    events = sum(int(count.replace(",", "")) for count in counts[:3])
    cost = report["overhead"]
    numbers = events, events * 1e9 / cost["recorder_cpu_ns"], cost["bytes"] / events
    return [name, *(f"{number:,.0f}" for number in (*numbers, report["lost"]["total"]))]


def capacity(plan: Plan) -> Section:
    pingpong = WORKLOADS / "pingpong", round(300_000 * plan.scale)
    crowd = WORKLOADS / "crowd", 200, round(600 * plan.scale)
    python = sys.executable, "-c", COMPILE, 5 * plan.scale
    rows = [
        _capacity_row("Waits with wakers, back to back", "--threshold", "1ns", "--", *pingpong),
        _capacity_row("Waits of 200 threads, 30 frames deep", "--", *crowd),
        _capacity_row("Samples of Python, from a cold start", "-F", 8000, "--", *python),
    ]
    header = ["Events", "Count", "For a second of the recorder's CPU", "Ring bytes each", "Lost"]
    return Section("What the recorder takes in", table(header, rows), [], [])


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
