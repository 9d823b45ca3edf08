"""How each profiler is attached to running processes, and how to tell that it recorded."""

import os
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.programs import (
    BUILD,
    OFFCPU,
    Metered,
    Report,
    count_events,
    migrated_pages,
    report_of,
    running,
)


@dataclass
class Target:
    root: int  # with its descendants
    busy: list[int]  # the processes that do the work


@dataclass
class Expected:
    """What a load knows about itself."""

    switches: int  # at least
    naps: int = 0  # sleeps that are long enough for the timeline
    after_s: float = 0  # only the recording from then on counts


@dataclass
class Evidence:
    summary: str
    recorded: bool = True
    file_bytes: int = 0
    events: int = 0
    report: Report | None = None


class Profiler:
    """By itself it starts nothing, and is the baseline."""

    settling_s = 0.0  # from being armed until its cost is steady

    def __init__(self, folder: Path):
        self.folder = folder
        self.processes: list[Metered] = []

    def arm(self, target: Target) -> None:
        """Returns once it records."""

    def evidence(self, expected: Expected) -> Evidence:
        return Evidence("")

    def start(self, *command: object) -> Metered:
        self.processes.append(Metered(command, self.folder / str(len(self.processes))))
        return self.processes[-1]

    def cpu_ns(self) -> int:
        return sum(process.cpu_ns() for process in self.processes)

    def peak_rss_mb(self) -> float:
        return sum(process.peak_rss_bytes() for process in self.processes) / 1e6

    def stop(self) -> None:
        for process in self.processes:
            process.send(signal.SIGINT)
        for process in self.processes:
            process.wait()

    def kill(self) -> None:
        for process in self.processes:
            process.kill()


def tracepoints_of(pid: int) -> list[str]:
    """The raw tracepoints to which a process has attached BPF programs."""
    names = []
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            names += re.findall(r"^tp_name:\s*(\w+)", info.read_text(), re.MULTILINE)
    return names


def with_tracefs(*command: object) -> Iterator[object]:
    """Mounts tracefs where only this command sees it."""
    mount = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing"
    yield from ("unshare", "--mount", "sh", "-ec", f'{mount}; exec "$@"', "sh", *command)


class Offcpu(Profiler):
    settling_s = 1.5

    def __init__(self, folder: Path, options: tuple[str, ...] = ()):
        super().__init__(folder)
        self.options = options
        self.recording = folder / "offcpu.data"
        self.migrated_before = migrated_pages()

    def arm(self, target: Target) -> None:
        options = ["-p", target.root, "-o", self.recording, *self.options]
        recorder = self.start(OFFCPU, "record", *options)
        recorder.wait_for(lambda: "\nRecording" in "\n" + recorder.stderr.read_text())

    def evidence(self, expected: Expected) -> Evidence:
        report = report_of(self.recording, "--time", f"{expected.after_s}s,")
        switches = sum(thread["switches"] for thread in report["threads"])
        lost = {cause: n for cause, n in report["lost"].items() if n and cause != "total"}
        found = Evidence(
            f"{switches:,} switches, lost: {lost or 'nothing'}",
            report["complete"] and switches >= expected.switches,
            self.recording.stat().st_size,
            report=report,
        )
        if expected.naps:
            naps = count_events(self.recording, "--state", "blocked", containing=b"nanosleep")
            found.events = naps
            found.summary = f"{naps:,} of {expected.naps:,} waits, lost: {lost or 'nothing'}"
            moved = migrated_pages() - self.migrated_before
            if moved and 0 < lost.get("unwind_failed", 0) <= naps / 1000:
                found.summary += f", while the kernel moved {moved:,} pages"
                del lost["unwind_failed"]
            found.recorded = found.recorded and naps >= expected.naps and not lost
        return found


class Offcputime(Profiler):
    def arm(self, target: Target) -> None:
        # It takes one process, so several need one each.
        for pid in target.busy:
            self.start("/usr/sbin/offcputime", "-p", pid)
        for process in self.processes:
            process.wait_for(lambda: bool(tracepoints_of(process.pid)))

    def evidence(self, expected: Expected) -> Evidence:
        totals = [re.findall(r"\(\d+\)\n +(\d+)\n", p.stdout.read_text()) for p in self.processes]
        return Evidence(f"{sum(map(len, totals)):,} stacks", all(totals))


BPFTRACE_SCRIPT = """
tracepoint:sched:sched_switch {
    if (IS_TARGET) { @since[tid] = nsecs; @kernel[tid] = kstack; @user[tid] = ustack; }
    $next = args->next_pid;
    if (@since[$next]) {
        @blocked_ns[@kernel[$next], @user[$next]] = sum(nsecs - @since[$next]);
        delete(@since[$next]);
    }
}
interval:ms:50 /!@armed/ { @armed = 1; print("armed"); }
END { clear(@since); clear(@kernel); clear(@user); clear(@armed); }
"""


class Bpftrace(Profiler):
    def arm(self, target: Target) -> None:
        is_target = " || ".join(f"pid == {pid}" for pid in target.busy)
        script = BPFTRACE_SCRIPT.replace("IS_TARGET", is_target)
        # Or it reads the symbols anew for each stack, which takes up to a minute.
        cached = ("env", "BPFTRACE_CACHE_USER_SYMBOLS=1")
        tracer = self.start(*with_tracefs(*cached, "bpftrace", "-B", "line", "-e", script))
        tracer.wait_for(lambda: "armed" in tracer.stdout.read_text())

    def evidence(self, expected: Expected) -> Evidence:
        tracer = self.processes[0]
        stacks = tracer.stdout.read_text().count("@blocked_ns[")
        if not stacks:
            last_words = (tracer.stdout.read_text() + tracer.stderr.read_text()).split()[-30:]
            return Evidence(f"no stacks, after: {' '.join(last_words)}", False)
        return Evidence(f"{stacks:,} stacks")


class Perf(Profiler):
    def __init__(self, folder: Path, call_graph: str):
        super().__init__(folder)
        self.call_graph = call_graph
        self.recording = folder / "perf.data"

    def arm(self, target: Target) -> None:
        control, answer = self.folder / "control", self.folder / "answer"
        os.mkfifo(control)
        os.mkfifo(answer)
        command = [
            *("perf", "record", "--no-buildid-cache", "-o", self.recording),
            *("-e", "sched:sched_switch", "-e", "cpu-clock/freq=999/"),
            *("--call-graph", self.call_graph, "-p", ",".join(map(str, target.busy))),
            *("--control", f"fifo:{control},{answer}"),
        ]
        # perf answers from its main loop, which it enters with the events enabled.
        with control.open("r+b", buffering=0) as ask, answer.open("r+b", buffering=0) as hear:
            os.set_blocking(hear.fileno(), False)
            ask.write(b"ping\n")
            self.start(*with_tracefs(*command)).wait_for(lambda: bool(hear.read(16)))

    def evidence(self, expected: Expected) -> Evidence:
        closing = self.processes[0].stderr.read_text()
        counted = re.search(r"\((\d+) samples\)", closing)
        samples = int(counted[1]) if counted else 0
        summary = f"{samples:,} samples{', some lost' if 'lost' in closing else ''}"
        return Evidence(summary, samples > 0, self.recording.stat().st_size, samples)


class PySpy(Profiler):
    """At its default of 100 samples a second, with waiting threads, as offcpu has them."""

    settling_s = 0.2

    def __init__(self, folder: Path, options: tuple[str, ...] = ()):
        super().__init__(folder)
        self.options = options
        self.recording = folder / "py-spy.txt"

    def arm(self, target: Target) -> None:
        program = Path(__file__).resolve().parents[2] / ".cache/py-spy/bin/py-spy"
        output = ["--format", "raw", "--output", self.recording]
        options = ["--pid", target.root, "--subprocesses", "--idle", *self.options]
        spy = self.start(program, "record", *output, *options)
        spy.wait_for(lambda: "Sampling process" in spy.stdout.read_text())

    def evidence(self, expected: Expected) -> Evidence:
        stacks = self.recording.read_text().count("\n") if self.recording.exists() else 0
        return Evidence(f"{stacks:,} stacks", stacks > 0)


@cache
def hooks_of_offcpu() -> list[str]:
    with TemporaryDirectory() as folder, running("sleep", "infinity") as idler:
        offcpu = Offcpu(Path(folder))
        try:
            offcpu.arm(Target(idler.pid, [idler.pid]))
            return tracepoints_of(offcpu.processes[0].pid)
        finally:
            offcpu.kill()


class EmptyHooks(Profiler):
    """Empty BPF programs on whichever tracepoints offcpu uses on this kernel."""

    def __init__(self, folder: Path):
        super().__init__(folder)
        self.hooks = hooks_of_offcpu()

    def arm(self, target: Target) -> None:
        holder = self.start(BUILD / "empty_hooks", *self.hooks)
        holder.wait_for(lambda: "attached" in holder.stderr.read_text())

    def evidence(self, expected: Expected) -> Evidence:
        return Evidence(", ".join(self.hooks), "sched_switch" in self.hooks)


BASELINE = "none"
PEERS = ("offcputime", "bpftrace", "perf-fp", "perf-dwarf")
PYTHON_PEERS = ("py-spy", "py-spy-nonblocking")
SLOW = ("bpftrace", "perf-fp", "perf-dwarf")
PROFILERS: dict[str, Callable[[Path], Profiler]] = {
    BASELINE: Profiler,
    "empty-hooks": EmptyHooks,
    "offcpu": Offcpu,
    "offcpu-sample-only": partial(Offcpu, options=("--sample-only",)),
    "offcpu-goroutines": partial(Offcpu, options=("--goroutines",)),
    "offcputime": Offcputime,
    "bpftrace": Bpftrace,
    "perf-fp": partial(Perf, call_graph="fp"),
    "perf-dwarf": partial(Perf, call_graph="dwarf"),
    "py-spy": PySpy,
    "py-spy-nonblocking": partial(PySpy, options=("--nonblocking",)),
}
