"""Which part of a profiler costs a saturated load what.

A profiler is armed and left to settle. The benchmark then takes over its BPF programs and sampling
events, kills it, and switches those on and off many times a second, which leaves the machine's
speed little time to drift. The profiler's own process is charged by its CPU time.
"""

import ctypes
import fcntl
import math
import os
import random
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import saturated
from bench.figures import Goal, Section, TrimmedMean, single, table
from bench.profilers import BASELINE, PROFILERS, Offcpu, Profiler, Target
from bench.programs import report_of
from bench.rounds import Plan

WINDOW_S = 0.02
# For the threads' accounts to catch up with what happened while the hooks were off.
CATCHING_UP_S = 0.003
WINDOWS_A_ROUND = 20
SETTLING_S = 5
TOOL_WINDOW_S = 3  # with checkpoints in it, since a killed recorder keeps nothing after the last
SYS_PIDFD_GETFD = 438
PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE = 0x2400, 0x2401
SOCKET_HOOKS = re.compile("sock_|sk_|tcp_")

Part = Callable[[], AbstractContextManager[object]]


@dataclass
class KernelSide:
    """The descriptors that keep a dead profiler's programs and events."""

    programs: list[tuple[str, int]] = field(default_factory=list)  # with their tracepoints
    events: list[int] = field(default_factory=list)
    tool_cpus: float = 0  # that its processes used, once settled
    claimed: float = 0  # by offcpu's report of that time, as a share of the target's CPU time

    def hooks(self, on_sockets: bool) -> list[int]:
        return [fd for name, fd in self.programs if bool(SOCKET_HOOKS.search(name)) == on_sockets]


@cache
def _libbpf() -> ctypes.CDLL:
    return ctypes.CDLL("libbpf.so.1", use_errno=True)


def _owned(fd: int, owner: ExitStack) -> int:
    if fd < 0:
        raise RuntimeError(f"cannot take a profiler's part over: {os.strerror(ctypes.get_errno())}")
    owner.callback(os.close, fd)
    return fd


def _take_descriptors(pid: int, side: KernelSide, owner: ExitStack) -> None:
    process = _owned(os.pidfd_open(pid), owner)
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            kind, info = os.readlink(link), Path(f"/proc/{pid}/fdinfo/{link.name}").read_text()
        except FileNotFoundError:
            continue
        if hook := re.search(r"^prog_id:\s*(\d+).*^tp_name:\s*(\w+)", info, re.M | re.S):
            fd = _libbpf().bpf_prog_get_fd_by_id(int(hook[1]))
            side.programs.append((hook[2], _owned(fd, owner)))
        elif "perf_event" in kind:
            fd = _libbpf().syscall(SYS_PIDFD_GETFD, process, int(link.name), 0)
            side.events.append(_owned(fd, owner))


def _take_over(profiler: Profiler, target: Target, scale: float, owner: ExitStack) -> KernelSide:
    side = KernelSide()
    try:
        profiler.arm(target)
        if profiler.settling_s:
            time.sleep(SETTLING_S * scale)
            cpu_ns, began_ns = profiler.cpu_ns(), time.monotonic_ns()
            time.sleep(TOOL_WINDOW_S)
            side.tool_cpus = (profiler.cpu_ns() - cpu_ns) / (time.monotonic_ns() - began_ns)
        for process in profiler.processes:
            _take_descriptors(process.pid, side, owner)
    finally:
        profiler.kill()
    _switch_events(side.events, PERF_EVENT_IOC_DISABLE)
    if isinstance(profiler, Offcpu):
        report = report_of(profiler.recording, "--time", f"{SETTLING_S * scale}s,")
        side.claimed = report["overhead"]["share"]
    return side


def _switch_events(events: Iterable[int], request: int) -> None:
    for event in events:
        fcntl.ioctl(event, request)


@contextmanager
def _switched_on(programs: Iterable[int], events: Iterable[int] = ()) -> Iterator[None]:
    with ExitStack() as links:
        for program in programs:
            _owned(_libbpf().bpf_raw_tracepoint_open(None, program), links)
        links.callback(_switch_events, events, PERF_EVENT_IOC_DISABLE)
        _switch_events(events, PERF_EVENT_IOC_ENABLE)
        yield


def _parts_of(tool: str, side: KernelSide) -> dict[str, Part]:
    scheduler, sockets = side.hooks(on_sockets=False), side.hooks(on_sockets=True)
    parts: dict[str, Part] = {tool: partial(_switched_on, scheduler + sockets, side.events)}
    if tool == "offcpu":
        parts[f"{tool}: the scheduler's hooks"] = partial(_switched_on, scheduler)
        parts[f"{tool}: the sockets' hooks"] = partial(_switched_on, sockets)
        parts[f"{tool}: on-CPU samples"] = partial(_switched_on, [], side.events)
    return parts


def _measure(parts: dict[str, Part], load: saturated.Load, count: int) -> dict[str, TrimmedMean]:
    def rate(part: Part) -> float:
        with part():
            time.sleep(CATCHING_UP_S)
            return load.rate(WINDOW_S)

    lost = {name: TrimmedMean({}) for name in parts}
    order = random.Random(0)
    before = rate(nullcontext)
    for number in range(count):
        for name in order.sample(list(parts), len(parts)):
            armed, after = rate(parts[name]), rate(nullcontext)
            lost[name].by_round[number] = 1 - 2 * armed / (before + after or 1)
            before = after
    return lost


def compare(name: str, saturate: saturated.Saturated, plan: Plan) -> Section:
    offered = ["empty-hooks", "offcpu", "offcpu-sample-only", "offcputime"]
    parts: dict[str, Part] = {BASELINE: nullcontext}
    sides = {}
    with saturated.on_one_cpu(), saturate(plan.scale) as load, ExitStack() as owner:
        for tool in (tool for tool in offered if tool in plan.tools):
            with TemporaryDirectory(prefix="offcpu-bench-") as folder:
                profiler = PROFILERS[tool](Path(folder))
                sides[tool] = _take_over(profiler, load.target, plan.scale, owner)
            parts |= _parts_of(tool, sides[tool])
        lost = _measure(parts, load, math.ceil(WINDOWS_A_ROUND * plan.rounds * plan.scale))
        operation_ns = 1e9 / load.rate(plan.scale)

    def row(part: str) -> list[str]:
        side, center = sides.get(part, KernelSide()), lost[part].center
        shares = [f"{share:.1%}" if share else "" for share in (side.tool_cpus, side.claimed)]
        return [part, f"{lost[part]:.1%}", f"{operation_ns * center / (1 - center):,.0f}", *shares]

    goals = []
    if "offcpu" in sides and sides["offcpu"].claimed:
        ratio = abs(lost["offcpu"].center + sides["offcpu"].tool_cpus) / sides["offcpu"].claimed
        factor = single(max(ratio, 1 / ratio))
        goals.append(Goal(f"{name}: offcpu's own figure is off by", factor, 1.5, ".2f"))
    header = ["Part", "Lost in the kernel", "ns a switch or packet", "Tool's CPU", "Own figure"]
    return Section(f"{name} on one CPU, by part", table(header, map(row, parts)), goals, [])


SCENARIOS: dict[str, Callable[[Plan], Section]] = {
    f"{load}-parts": partial(compare, load, getattr(saturated, load))
    for load in (
        "pingpong",
        "bystander",
        "postgres",
        "redis",
        "nginx",
        "go",
        "gunicorn",
        "node",
        "jetty",
    )
}
