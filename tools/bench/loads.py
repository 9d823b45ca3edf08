"""The work that is profiled. Each load waits for the profiler, then measures itself."""

import re
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from bench.profilers import Expected, Target
from bench.programs import TIMEOUT_S, WORKLOADS, running, status_field, wait_until


@dataclass
class Outcome:
    operations: int  # switches or waits
    cost_ns: float  # of each, in the target
    expected: Expected


@dataclass
class Load:
    target: Target
    measure: Callable[[], Outcome]


@contextmanager
def _held_at_start(name: str, *args: int, sleeps: bool) -> Iterator[Load]:
    """A workload that prints "N ns/... over M ...", stopped before its work."""
    with running(WORKLOADS / name, *args, "hold") as process:
        wait_until(lambda: status_field(process.pid, "State") == "T", f"{name} to stop itself")

        def measure() -> Outcome:
            process.send_signal(signal.SIGCONT)
            cost_ns, count = map(int, re.findall(r"\d+", process.communicate(None, TIMEOUT_S)[0]))
            # Of a ping-pong's last switches, one or two may not be needed.
            return Outcome(count, cost_ns, Expected(count - 2, count if sleeps else 0))

        yield Load(Target(process.pid, [process.pid]), measure)


@contextmanager
def pingpong(scale: float) -> Iterator[Load]:
    with _held_at_start("pingpong", round(200_000 * scale), sleeps=False) as load:
        yield load


@contextmanager
def crowd(scale: float) -> Iterator[Load]:
    with _held_at_start("crowd", 200, round(600 * scale), sleeps=True) as load:
        yield load


@contextmanager
def bystander(scale: float) -> Iterator[Load]:
    """The ping-pong, while the profiler's target is another process, which sleeps."""
    with running("sleep", "infinity") as idler, pingpong(scale / 4) as load:
        yield Load(
            Target(idler.pid, [idler.pid]), lambda: replace(load.measure(), expected=Expected(0))
        )
