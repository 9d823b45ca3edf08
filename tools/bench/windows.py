"""What a profiler costs a saturated server.

The machine's speed drifts over seconds, so whole runs cannot be compared. One load runs throughout,
and each short window under a profiler is set against the two windows beside it.
"""

import os
import random
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import saturated
from bench.figures import Figure, Goal, Section, TrimmedMean, table
from bench.profilers import BASELINE, PROFILERS, PYTHON_PEERS, Evidence, Expected
from bench.rounds import Plan

WINDOW_S = 0.4
# The kernel takes a profiler's programs and maps down after it has exited.
AFTER_STOP_S = 0.1
WINDOWS_A_ROUND = 5


@dataclass
class Window:
    lost: float  # of the throughput
    tool_share: float  # of all CPUs' time
    arm_ms: float
    peak_rss_mb: float
    evidence: Evidence


def _measure(tools: Sequence[str], load: saturated.Load, plan: Plan) -> dict[str, list[Window]]:
    count, seconds = WINDOWS_A_ROUND * plan.rounds, max(WINDOW_S * plan.scale, 0.05)
    windows = defaultdict(list)
    order = random.Random(0)
    before = load.rate(seconds)
    for number in range(count):
        for tool in order.sample(tools, len(tools)):
            with TemporaryDirectory(prefix="offcpu-bench-") as folder:
                profiler = PROFILERS[tool](Path(folder))
                try:
                    began_s = time.monotonic()
                    profiler.arm(load.target)
                    arm_ms = 1000 * (time.monotonic() - began_s)
                    time.sleep(profiler.settling_s * plan.scale)
                    cpu_ns = profiler.cpu_ns()
                    armed = load.rate(seconds)
                    share = (profiler.cpu_ns() - cpu_ns) / 1e9 / seconds / (os.cpu_count() or 1)
                    profiler.stop()
                finally:
                    profiler.kill()
                time.sleep(AFTER_STOP_S * bool(profiler.processes))
                after = load.rate(seconds)
                if not before + after:
                    raise RuntimeError("the load has stopped")
                lost, before = 1 - 2 * armed / (before + after), after
                evidence = profiler.evidence(Expected(1, after_s=profiler.settling_s * plan.scale))
                windows[tool].append(Window(lost, share, arm_ms, profiler.peak_rss_mb(), evidence))
        losses = "  ".join(f"{tool} {windows[tool][-1].lost:6.1%}" for tool in tools)
        print(f"{number + 1}/{count}  {losses}", file=sys.stderr)
    return windows


def _goals(name: str, lost: dict[str, TrimmedMean]) -> list[Goal]:
    limits = {"offcpu": 0.04, "offcpu-sample-only": 0.01}
    return [
        Goal(f"{name}: throughput lost to {tool}", lost[tool], most, ".1%")
        for tool, most in limits.items()
        if tool in lost
    ]


def _own_account(windows: Sequence[Window]) -> str:
    shares = [(window.evidence.report or {})["overhead"]["share"] for window in windows]
    return f"\n\n`offcpu report` puts its own cost at {Figure(dict(enumerate(shares))):.1%}."


def compare(
    name: str, saturate: saturated.Saturated, peers: Sequence[str], plan: Plan, share: float = 0
) -> Section:
    """`share` is the most that offcpu is to cost, as a part of what offcputime does."""
    offered = ["empty-hooks", "offcpu", "offcpu-sample-only", *peers]
    tools = [BASELINE, *(tool for tool in offered if tool in plan.tools)]
    with saturate(plan.scale) as load:
        windows = _measure(tools, load, plan)

    def figure(tool: str, field: str) -> Figure:
        return Figure({n: getattr(window, field) for n, window in enumerate(windows[tool])})

    lost = {tool: TrimmedMean(figure(tool, "lost").by_round) for tool in tools}
    section = Section(f"{name}, saturated", "", _goals(name, lost), [])
    rows = [[f"{BASELINE} (the method's own error)", f"{lost[BASELINE]:.1%}", "", "", "", ""]]
    for tool in tools[1:]:
        failed = [window.evidence for window in windows[tool] if not window.evidence.recorded]
        section.failures += [f"{name}: {tool}: {evidence.summary}" for evidence in failed]
        rows.append(
            [
                tool,
                f"{lost[tool]:.1%}",
                f"{figure(tool, 'tool_share').center:.1%}",
                f"{figure(tool, 'arm_ms').center:,.0f}",
                f"{figure(tool, 'peak_rss_mb').center:,.0f}",
                f"**no**: {failed[0].summary}" if failed else windows[tool][0].evidence.summary,
            ]
        )
    header = ["Tool", "Throughput lost", "Tool's CPU", "Armed, ms", "Peak RSS, MB", "Recorded"]
    section.body = table(header, rows)
    if "offcpu" in tools:
        section.body += _own_account(windows["offcpu"])
    if share and {"offcpu", "offcputime"} <= set(tools):
        ratio = lost["offcpu"].scaled(1 / lost["offcputime"].center)
        section.goals.append(Goal(f"{name}: against offcputime's loss", ratio, share, ".2f"))
    return section


def postgres(plan: Plan) -> Section:
    return compare("PostgreSQL", saturated.postgres, ["offcputime"], plan, share=1 / 4)


def redis(plan: Plan) -> Section:
    return compare("Redis", saturated.redis, ["offcputime"], plan)


def nginx(plan: Plan) -> Section:
    return compare("nginx", saturated.nginx, ["offcputime"], plan)


def go(plan: Plan) -> Section:
    return compare("Go", saturated.go, ["offcpu-goroutines", "offcputime"], plan)


def gunicorn(plan: Plan) -> Section:
    return compare("gunicorn", saturated.gunicorn, PYTHON_PEERS, plan)


def node(plan: Plan) -> Section:
    return compare("Node.js", saturated.node, ["offcputime"], plan)


def jetty(plan: Plan) -> Section:
    return compare("Jetty", saturated.jetty, ["offcputime"], plan)
