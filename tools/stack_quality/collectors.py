"""Runs each profiler for a while, and reads its output into weighted user stacks."""

import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import servers
from bench.profilers import with_tracefs
from bench.programs import OFFCPU, TIMEOUT_S

SAMPLE_HZ = 999
KERNEL_START = 1 << 63


@dataclass
class Stack:
    names: list[str | None]  # innermost first; None where the tool has no name
    weight_us: float
    on_cpu: bool = False


def _output(*command: object) -> str:
    return servers.output_of(list(map(str, command)))


def _listed(pids: list[int]) -> str:
    return ",".join(map(str, pids))


def offcpu(pids: list[int], seconds: int, folder: Path) -> Iterator[Stack]:
    data = folder / "offcpu.data"
    _output(OFFCPU, "record", "-p", _listed(pids), "-d", seconds, "-o", data)
    for line in _output(OFFCPU, "flame", "-i", data).splitlines():
        folded, weight_us = line.rsplit(" ", 1)
        _, *frames, state = folded.split(";")
        user = [name for name in reversed(frames) if not name.endswith("_[k]")]
        # Time between samples has no stack in any of these tools, and only offcpu shows it.
        if user != ["[no stack: not sampled]"]:
            names = [None if re.search(r"\+0x[0-9a-f]+$|^\[.*\]$", n) else n for n in user]
            yield Stack(names, int(weight_us), state == "[on-cpu]")


def offcpu_managed_share(folder: Path) -> float | None:
    """Of the managed frames that are named, in the last recording. None if it has none."""
    report = json.loads(_output(OFFCPU, "report", "--json", "-i", folder / "offcpu.data"))
    stacks = report["stacks"]
    return float(stacks["managed_named_share"]) if stacks["managed_ns"] else None


def offcputime(pids: list[int], seconds: int, folder: Path) -> Iterator[Stack]:
    kernel = {line.split()[2] for line in Path("/proc/kallsyms").read_text().splitlines()}
    # It takes one process, so several need one each.
    commands = [["/usr/sbin/offcputime", "-p", str(pid), str(seconds)] for pid in pids]
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    tracers = [subprocess.Popen(c, stdout=pipe, stderr=quiet, text=True) for c in commands]
    for tracer in tracers:
        output = tracer.communicate(timeout=TIMEOUT_S)[0]
        for block, weight_us in re.findall(r"((?:    \S.*\n)*?)    - .*\n +(\d+)\n", output):
            frames = [line.strip() for line in block.splitlines()]
            # Nothing separates the two halves, but a kernel stack ends at its entry code.
            entries = [i for i, n in enumerate(frames) if re.match(r"entry_|asm_|el0|ret_from", n)]
            user = frames[entries[-1] + 1 :] if entries else [n for n in frames if n not in kernel]
            yield Stack([None if n.startswith("[") else n for n in user], int(weight_us))


def _perf_names(lines: list[str]) -> list[str | None]:
    frames = [line.split(None, 1) for line in lines]
    user = [name for address, name in frames if int(address, 16) < KERNEL_START]
    return [None if name == "[unknown]" else name for name in user]


def perf_dwarf(pids: list[int], seconds: int, folder: Path) -> Iterator[Stack]:
    """A sample at a switch weighs as much as the time until its thread is switched in again."""
    data = folder / "perf.data"
    events = ["-e", "sched:sched_switch", "-e", f"cpu-clock/freq={SAMPLE_HZ}/", "--switch-events"]
    record = ["perf", "record", "--no-buildid-cache", "--call-graph", "dwarf", "-m", "32M", *events]
    _output(*with_tracefs(*record, "-o", data, "-p", _listed(pids), "--", "sleep", seconds))
    fields = ["--show-switch-events", "--no-inline", "-F", "tid,time,event,ip,sym"]
    script = _output("perf", "script", "-f", "-i", data, *fields)
    data.unlink()
    waiting: dict[str, tuple[float, list[str | None]]] = {}
    for tid, time_s, event, body in re.findall(r"(\d+) +([\d.]+): +(.*)\n((?:\t.*\n)*)", script):
        time_us = 1e6 * float(time_s)
        if event.startswith("cpu-clock"):
            yield Stack(_perf_names(body.splitlines()), 1e6 / SAMPLE_HZ, on_cpu=True)
        elif event.startswith("sched:sched_switch"):
            waiting[tid] = time_us, _perf_names(body.splitlines())
        elif event.startswith("PERF_RECORD_SWITCH IN") and tid in waiting:
            since_us, names = waiting.pop(tid)
            yield Stack(names, time_us - since_us)
