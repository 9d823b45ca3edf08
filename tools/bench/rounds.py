"""Runs one load under each profiler in turn, round after round."""

import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.figures import Figure
from bench.loads import Load, Outcome
from bench.profilers import BASELINE, PROFILERS, SLOW, Evidence

LoadMaker = Callable[[], AbstractContextManager[Load]]


@dataclass
class Plan:
    tools: Sequence[str]
    rounds: int
    slow_rounds: int
    scale: float


@dataclass
class Run:
    outcome: Outcome
    evidence: Evidence
    arm_ms: float
    tool_ns: float  # the tool's own CPU time for each operation, from its start to its end
    peak_rss_mb: float


def run_once(tool: str, make_load: LoadMaker) -> Run:
    with TemporaryDirectory(prefix="offcpu-bench-") as folder, make_load() as load:
        profiler = PROFILERS[tool](Path(folder))
        try:
            started_s = time.monotonic()
            profiler.arm(load.target)
            arm_ms = 1000 * (time.monotonic() - started_s)
            outcome = load.measure()
            profiler.stop()
        finally:
            profiler.kill()
        return Run(
            outcome,
            profiler.evidence(outcome.expected),
            arm_ms,
            profiler.cpu_ns() / outcome.operations,
            profiler.peak_rss_mb(),
        )


class Rounds:
    """The runs of one scenario, by tool and round."""

    def __init__(self, name: str, make_load: LoadMaker, tools: Sequence[str], plan: Plan):
        self.tools = [BASELINE, *(tool for tool in tools if tool in plan.tools)]
        self.runs: dict[str, dict[int, Run]] = defaultdict(dict)
        # A new order each round, so that no tool always follows the same one.
        order = random.Random(0)
        for number in range(plan.rounds):
            due = [t for t in self.tools if t not in SLOW or number < plan.slow_rounds]
            for tool in order.sample(due, len(due)):
                run = self.runs[tool][number] = run_once(tool, make_load)
                print(
                    f"{name} {number + 1}/{plan.rounds} {tool:18} {run.outcome.cost_ns:7,.0f} ns"
                    f" + {run.tool_ns:6,.0f} in the tool  {run.evidence.summary}",
                    file=sys.stderr,
                )

    def has(self, *tools: str) -> bool:
        return all(tool in self.tools for tool in tools)

    def figure(self, tool: str, of: Callable[[Run], float]) -> Figure:
        return Figure({number: of(run) for number, run in self.runs[tool].items()})

    def cost_ns(self, tool: str) -> Figure:
        return self.figure(tool, lambda run: run.outcome.cost_ns)

    def added_ns(self, tool: str) -> Figure:
        return self.cost_ns(tool) - self.cost_ns(BASELINE)

    def failures(self, tool: str) -> list[Evidence]:
        return [run.evidence for run in self.runs[tool].values() if not run.evidence.recorded]
